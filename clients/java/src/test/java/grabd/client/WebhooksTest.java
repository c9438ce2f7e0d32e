package grabd.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpServer;
import grabd.client.model.Event;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class WebhooksTest {
    private static final String OLD = secret("the secret that is on its way out");
    private static final String NEW = secret("the secret that is on its way in.");

    @TempDir
    static Path folder;
    private static Map<String, String> headers;
    private static byte[] body;
    private static Event logged;

    private static String secret(String text) {
        return "whsec_" + Base64.getEncoder().encodeToString(text.getBytes(UTF_8));
    }

    /** Keeps one delivery of a real sink that signs with both secrets. */
    @BeforeAll
    static void receive() throws Exception {
        var delivered = new CompletableFuture<byte[]>();
        HttpServer receiver = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        receiver.createContext("/", exchange -> {
            if (!delivered.isDone()) {
                headers = Stream.of("webhook-id", "webhook-timestamp", "webhook-signature")
                        .collect(Collectors.toMap(name -> name, exchange.getRequestHeaders()::getFirst));
                delivered.complete(exchange.getRequestBody().readAllBytes());
            }
            exchange.sendResponseHeaders(204, -1);
        });
        receiver.start();
        Path config = Files.writeString(folder.resolve("grabd.toml"), """
                [[sinks]]
                name = "test"
                type = "webhook"
                url = "http://127.0.0.1:%s/"
                secret = ["%s", "%s"]
                types = ["claim.confirmed"]
                """.formatted(receiver.getAddress().getPort(), OLD, NEW));
        try (Server node = Server.grabd(folder, "--config", config.toString())) {
            PoolClient pool = node.newPool(new PoolInput());
            pool.publish("1", new OrderInput().data("快递"));
            pool.grab("1", "w");
            logged = pool.events(2, Duration.ZERO).get(0);
            body = delivered.get(Server.TIMEOUT.toSeconds(), TimeUnit.SECONDS);
        } finally {
            receiver.stop(0);
        }
    }

    @Test
    void eitherSecretYieldsTheEventOfTheLog() {
        for (Webhooks webhooks : List.of(new Webhooks(OLD), new Webhooks(secret("another"), NEW + "\n"))) {
            assertThat(webhooks.verify(headers::get, body)).isEqualTo(logged);
        }
    }

    @Test
    void anyChangeOrAnotherSecretIsRefused() {
        var webhooks = new Webhooks(NEW);
        byte[] forged = new String(body, UTF_8).replace("\"w\"", "\"x\"").getBytes(UTF_8);
        assertThatThrownBy(() -> webhooks.verify(headers::get, forged)).isInstanceOf(WebhookException.class);
        assertThatThrownBy(() -> new Webhooks(secret("another")).verify(headers::get, body))
                .isInstanceOf(WebhookException.class);
        for (String name : headers.keySet()) {
            for (String value : Arrays.asList(null, "", "v1,", headers.get(name) + "0")) {
                var changed = new HashMap<>(headers);
                changed.put(name, value);
                assertThatThrownBy(() -> webhooks.verify(changed::get, body)).isInstanceOf(WebhookException.class);
            }
        }
    }

    @Test
    void aDeliveryIsGoodForFiveMinutesEitherWay() {
        Instant sent = Instant.ofEpochSecond(Long.parseLong(headers.get("webhook-timestamp")));
        Function<Integer, Event> after = seconds ->
                new Webhooks(Clock.fixed(sent.plusSeconds(seconds), ZoneOffset.UTC), NEW).verify(headers::get, body);
        for (int sign : List.of(1, -1)) {
            assertThat(after.apply(sign * 300)).isEqualTo(logged);
            assertThatThrownBy(() -> after.apply(sign * 301)).hasMessageContaining("five minutes");
        }
    }
}
