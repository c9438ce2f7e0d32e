package errands;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.contentOf;
import static org.awaitility.Awaitility.await;

import grabd.client.Grabd;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** MySQL, grabd and the packaged back end, each a real process on loopback. The first two share one database. */
final class Stack implements AutoCloseable {
    /** Long, for a busy machine. Nothing waits it out. */
    static final Duration TIMEOUT = Duration.ofMinutes(2);

    private static final String API_KEY = "the-tests-own-api-key";
    private static final String WEBHOOK_SECRET = "whsec_" + Base64.getEncoder().encodeToString(new byte[32]);
    private static final Map<String, String> SECRETS = Map.of(
            "GRABD_API_KEY", API_KEY, "GRABD_JWT_SECRET", "the-tests-own-secret-of-32-bytes-or-more");

    final String grabdUrl;
    final String backendUrl;
    final JdbcClient sql;
    final Grabd grabd;

    private final Path folder;
    private final List<Process> processes = new CopyOnWriteArrayList<>();
    private final String jdbcUrl;
    private Process backend;

    Stack(Path folder) throws Exception {
        this.folder = folder;
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
        String database = "127.0.0.1:" + startMySql() + "/errands";
        jdbcUrl = "jdbc:mysql://" + database + "?user=errands&password=errands&allowPublicKeyRetrieval=true";
        sql = JdbcClient.create(new DriverManagerDataSource(jdbcUrl));

        backendUrl = "http://127.0.0.1:" + freePort();
        Files.writeString(folder.resolve("grabd.toml"), Files.readString(Path.of("grabd.toml"))
                .replace("\"WEBHOOK_SECRET\"", '"' + WEBHOOK_SECRET + '"')
                .replace("http://127.0.0.1:8080", backendUrl));
        grabdUrl = "http://127.0.0.1:" + freePort();
        String binary = System.getenv().getOrDefault("GRABD_BIN", "../../target/debug/grabd");
        start("listening on", Path.of(binary).toAbsolutePath().toString(), "serve", "--config=grabd.toml",
                "--listen=" + URI.create(grabdUrl).getAuthority(), "--database=mysql://errands:errands@" + database);
        grabd = Grabd.builder(grabdUrl, API_KEY).timeout(TIMEOUT).build();
    }

    /** Replaces the back end, if one runs. The pool {@code campus} is the only one that gets webhooks. */
    void startBackend(String pool, String reconcileEvery) throws IOException {
        killBackend();
        String jar = Path.of("target/errands.jar").toAbsolutePath().toString();
        backend = start("Started Application", Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1", "-Xmx512m", "-jar", jar,
                "--server.port=" + URI.create(backendUrl).getPort(), "--spring.datasource.url=" + jdbcUrl,
                "--grabd.url=" + grabdUrl, "--grabd.webhook-secret=" + WEBHOOK_SECRET,
                "--errands.pool=" + pool, "--errands.reconcile-every=" + reconcileEvery);
    }

    /** By SIGKILL: requests and webhooks under way are cut off. */
    void killBackend() {
        if (backend != null) {
            backend.destroyForcibly().onExit().join();
        }
    }

    private int startMySql() throws Exception {
        String server = System.getenv().getOrDefault("MYSQL_SERVER", "mariadbd");
        boolean maria = run(server, "--version").contains("MariaDB");
        run(maria ? mySql("mariadb-install-db") : mySql(server, "--initialize-insecure"));

        Path init = Files.writeString(folder.resolve("init.sql"), """
                CREATE DATABASE errands;
                CREATE USER errands@'127.0.0.1' IDENTIFIED BY 'errands';
                GRANT ALL ON errands.* TO errands@'127.0.0.1';
                """);
        int port = freePort();
        start("ready for connections", mySql(server, "--bind-address=127.0.0.1", "--port=" + port,
                "--socket=" + folder.resolve("socket"), "--loose-mysqlx=OFF", "--skip-name-resolve",
                "--innodb-flush-log-at-trx-commit=2", "--init-file=" + init));
        return port;
    }

    private String[] mySql(String program, String... options) {
        var common = Stream.of(program, "--no-defaults", "--datadir=" + folder.resolve("mysql"), "--tmpdir=" + folder,
                "--user=" + System.getProperty("user.name"));
        return Stream.concat(common, Stream.of(options)).toArray(String[]::new);
    }

    private String run(String... command) throws Exception {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as(output).isZero();
        return output;
    }

    private Process start(String ready, String... command) throws IOException {
        Path log = Files.createTempFile(folder, "server", ".log");
        var builder = new ProcessBuilder(command).directory(folder.toFile());
        builder.environment().keySet().retainAll(Set.of("PATH"));
        builder.environment().putAll(SECRETS);
        Process process = builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
        processes.add(process);
        Supplier<String> output = () -> contentOf(log.toFile());
        await().atMost(TIMEOUT).until(() -> !process.isAlive() || output.get().contains(ready));
        assertThat(output.get()).contains(ready);
        return process;
    }

    /** Below the range that outgoing connections use, so that none takes the port while the back end is down. */
    private static int freePort() throws IOException {
        for (int tries = 1; ; tries++) {
            int port = ThreadLocalRandom.current().nextInt(10_000, 30_000);
            try (var probe = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
                return probe.getLocalPort();
            } catch (IOException e) {
                if (tries == 100) {
                    throw e;
                }
            }
        }
    }

    @Override
    public void close() {
        processes.forEach(process -> process.destroyForcibly().onExit().join());
    }
}
