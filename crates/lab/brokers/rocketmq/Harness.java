import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.broker.BrokerStartup;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.namesrv.NamesrvStartup;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.ha.DefaultHAService;

/**
 * Runs Apache RocketMQ's name server and broker with one topic, or prints that topic:
 * `serve ADDRESS NAME_SERVER_CONFIG BROKER_CONFIG`, `read ADDRESS`.
 */
final class Harness {
  private static final String TOPIC = "grabd";
  private static final int QUEUES = 4;
  private static final int PATIENCE_MS = 60_000;

  public static void main(String[] args) throws Exception {
    // The libraries' threads would keep a failed harness alive.
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    if (args[0].equals("serve")) {
      serve(args[2], args[3]);
    } else {
      read(args[1]);
    }
  }

  private static void serve(String nameServerConfig, String brokerConfig) throws Exception {
    NamesrvStartup.main0(new String[] {"-c", nameServerConfig});
    var broker = BrokerStartup.createBrokerController(new String[] {"-c", brokerConfig});
    field(DefaultMessageStore.class, "haService").set(broker.getMessageStore(), new LoopbackReplication());
    broker.getTopicConfigManager().updateTopicConfig(new TopicConfig(TOPIC, QUEUES, QUEUES));
    BrokerStartup.start(broker);
    System.out.println("harness ready");
  }

  /** No setting binds the replication port to loopback. */
  private static final class LoopbackReplication extends DefaultHAService {
    @Override
    public void init(DefaultMessageStore store) throws IOException {
      super.init(store);
      try {
        field(AcceptSocketService.class, "socketAddressListen")
            .set(acceptSocketService, new InetSocketAddress("127.0.0.1", 0));
      } catch (ReflectiveOperationException e) {
        throw new IOException(e);
      }
    }
  }

  private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }

  /** Its successor pulls on threads of its own, and a seek interrupts them in the middle of a call. */
  @SuppressWarnings("deprecation")
  private static void read(String nameServer) throws Exception {
    var out = new PrintStream(new FileOutputStream(FileDescriptor.out), false, StandardCharsets.UTF_8);
    System.setProperty("com.rocketmq.remoting.client.connect.timeout", "" + PATIENCE_MS);
    var signer = new AclClientRPCHook(new SessionCredentials("grabd", System.getenv("PASSWORD")));
    var consumer = new org.apache.rocketmq.client.consumer.DefaultMQPullConsumer("reader", signer);
    consumer.setNamesrvAddr(nameServer);
    consumer.setMqClientApiTimeout(PATIENCE_MS);
    consumer.start();
    for (int number = 0; number < QUEUES; number++) {
      var queue = new MessageQueue(TOPIC, "lab", number);
      long next = 0;
      long end;
      do {
        var pulled = consumer.pull(queue, "*", next, 500, PATIENCE_MS);
        for (var message : Objects.requireNonNullElse(pulled.getMsgFoundList(), List.<MessageExt>of())) {
          out.println(String.join("\t", "message", "" + number, message.getProperty("__SHARDINGKEY"),
              message.getKeys().split(" ")[0], message.getTags(),
              Objects.toString(message.getProperty("traceparent"), ""),
              new String(message.getBody(), StandardCharsets.UTF_8)));
        }
        next = pulled.getNextBeginOffset();
        end = pulled.getMaxOffset();
      } while (next < end);
    }
    System.exit(0);
  }
}
