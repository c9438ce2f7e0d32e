package grabd.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import grabd.client.model.Claim;
import grabd.client.model.Code;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The client behind a proxy that hands every request to a real node, and then spoils some replies. */
class RetryTest {
    private interface Fault {
        void answer(HttpExchange exchange) throws IOException;
    }

    private static final Fault CUT = HttpExchange::close;
    private static final Fault BAD_GATEWAY = exchange -> reply(exchange, 502, "text/html", "<h1>Bad Gateway</h1>");

    @TempDir
    static Path folder;
    @AutoClose
    static Server node;

    private final Queue<Fault> faults = new ConcurrentLinkedQueue<>();
    private final List<String> requestIds = new CopyOnWriteArrayList<>();
    private final HttpClient upstream = HttpClient.newHttpClient();
    private HttpServer proxy;
    private PoolClient direct;

    @BeforeAll
    static void startNode() throws IOException {
        node = Server.grabd(folder);
    }

    @BeforeEach
    void startProxy() throws IOException {
        direct = node.newPool(new PoolInput().regrab(true));
        direct.publish("1", new OrderInput());
        proxy = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        proxy.createContext("/", exchange -> {
            requestIds.add(exchange.getRequestHeaders().getFirst("X-Request-Id"));
            var body = HttpRequest.BodyPublishers.ofByteArray(exchange.getRequestBody().readAllBytes());
            var request = HttpRequest.newBuilder(URI.create(node.url + exchange.getRequestURI()))
                    .method(exchange.getRequestMethod(), body);
            for (String name : List.of("Authorization", "Idempotency-Key", "X-Request-Id")) {
                exchange.getRequestHeaders().getOrDefault(name, List.of()).forEach(it -> request.header(name, it));
            }
            var real = upstream.sendAsync(request.build(), HttpResponse.BodyHandlers.ofString()).join();
            String type = real.headers().firstValue("Content-Type").orElseThrow();
            Fault none = it -> reply(it, real.statusCode(), type, real.body());
            Objects.requireNonNullElse(faults.poll(), none).answer(exchange);
        });
        proxy.start();
    }

    @AfterEach
    void stopProxy() {
        proxy.stop(0);
    }

    private static void reply(HttpExchange exchange, int status, String type, String body) throws IOException {
        exchange.getResponseHeaders().set("Content-Type", type);
        exchange.sendResponseHeaders(status, 0);
        exchange.getResponseBody().write(body.getBytes(UTF_8));
        exchange.close();
    }

    private static Fault rateLimited(int retryAfterS) {
        return exchange -> {
            exchange.getResponseHeaders().set("Retry-After", String.valueOf(retryAfterS));
            reply(exchange, 429, "application/problem+json", "{\"code\": \"rate_limited\", \"status\": 429}");
        };
    }

    private Grabd.Builder builder() {
        String url = "http://127.0.0.1:" + proxy.getAddress().getPort();
        return Grabd.builder(url, Server.API_KEY).timeout(Server.TIMEOUT);
    }

    private PoolClient through(int attempts, Fault... planned) {
        faults.addAll(List.of(planned));
        return builder().attempts(attempts).build().pool(direct.id());
    }

    @Test
    void aWinWhoseRepliesAreLostIsFoundByRepeating() {
        Fault loginPage = exchange -> reply(exchange, 200, "text/html", "<h1>Sign in</h1>");
        Claim claim = PoolClientTest.won(through(4, CUT, BAD_GATEWAY, loginPage).grab("1", "w"));
        assertThat(direct.allClaims(new ClaimFilter())).containsExactly(claim);
        assertThat(requestIds).hasSize(4).containsOnly(direct.events(2, Duration.ZERO).get(0).requestId());
    }

    @Test
    void aRepeatDoesNotWinAgainWhatWasTakenBackInBetween() {
        PoolClient pool = through(2, exchange -> {
            direct.revoke(direct.claims(new ClaimFilter()).items().get(0).id());
            exchange.close();
        });
        assertThat(PoolClientTest.lost(pool.grab("1", "w")).code()).isEqualTo(Code.CLAIM_ENDED);
        PoolClientTest.won(pool.grab("1", "w"));
    }

    @Test
    void aWinThatWasNotHeardIsNeverReportedAsALoss() {
        assertThatThrownBy(() -> through(2, CUT, rateLimited(1)).grab("1", "w"))
                .isInstanceOf(OutcomeUnknownException.class).hasMessageNotContaining(Server.API_KEY);
        assertThat(direct.order("1").held()).isEqualTo(1);
    }

    @Test
    void aConditionalChangeIsNotSaidToHaveFailedBecauseOfItself() {
        assertThatThrownBy(() -> through(2, CUT).patchOrder("1", new OrderInput().slots(2).ifSeq(2)))
                .isInstanceOf(OutcomeUnknownException.class);
        assertThat(direct.order("1").slots()).isEqualTo(2);
    }

    @Test
    void aRateLimitAnswersAGrabAtOnceAndIsWaitedOutByOtherCalls() {
        assertThat(PoolClientTest.lost(through(4, rateLimited(1)).grab("2", "w")).code()).isEqualTo(Code.RATE_LIMITED);
        assertThat(through(4, rateLimited(1)).order("1").id()).isEqualTo("1");
        assertThat(PoolClientTest.refusal(() -> through(4, rateLimited(3600)).get()).status()).isEqualTo(429);
        assertThat(requestIds).hasSize(4);
    }

    @Test
    @Timeout(60)
    void aReplyThatStallsAfterItsHeadersTimesOut() {
        faults.add(exchange -> {
            exchange.sendResponseHeaders(200, 100);
            exchange.getResponseBody().flush();
        });
        PoolClient pool = builder().attempts(1).timeout(Duration.ofMillis(500))
                .httpClient(HttpClient.newHttpClient()).build().pool(direct.id());
        assertThatThrownBy(pool::get).isInstanceOf(OutcomeUnknownException.class)
                .hasCauseInstanceOf(TimeoutException.class);
    }

    @Test
    void anInterruptEndsTheCallAndIsKept() {
        Thread caller = Thread.currentThread();
        assertThatThrownBy(through(4, exchange -> caller.interrupt())::get).isInstanceOf(OutcomeUnknownException.class);
        assertThat(Thread.interrupted()).isTrue();
    }
}
