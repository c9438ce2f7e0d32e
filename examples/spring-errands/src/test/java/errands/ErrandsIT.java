package errands;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import grabd.client.AssignInput;
import grabd.client.ClaimFilter;
import grabd.client.OrderFilter;
import grabd.client.PoolClient;
import grabd.client.model.Claim;
import grabd.client.model.Event;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(600)
class ErrandsIT {
    private static final int RUNNERS = 200;
    private static final int ERRANDS = 12;
    private static final String NEVER = "365d";
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    @TempDir
    static Path folder;
    @AutoClose
    static Stack stack;

    /** What the table and the ledger must agree on. */
    record State(String status, String runner, String claim) {}

    record Reply(int status, JsonNode body) {}

    /** A runner's app. With a token it calls grabd itself; without one, the back end. */
    record Runner(String name, String token) {
        /** The claim, if it won. */
        Optional<String> grab(long errand) {
            Reply reply = call("/orders/" + errand + "/grab", "/errands/" + errand + "/grab");
            assertThat(reply.status()).as(reply.toString()).isIn(200, 409);
            return Optional.ofNullable(reply.body().path(token == null ? "claim" : "id").textValue());
        }

        int deliver(String claim) {
            return call("/claims/" + claim + "/complete", "/claims/" + claim + "/deliver").status();
        }

        int giveBack(String claim) {
            return call("/claims/" + claim + "/release", "/claims/" + claim + "/give-back").status();
        }

        /** Repeats until there is an answer, as an app would. */
        private Reply call(String atGrabd, String atBackend) {
            Callable<Reply> call = () -> token == null
                    ? post(atBackend, name, Map.of())
                    : send(stack.grabdUrl + "/v1/pools/campus" + atGrabd, "Authorization", "Bearer " + token, Map.of());
            return await().atMost(Stack.TIMEOUT).pollInSameThread().pollDelay(Duration.ZERO)
                    .pollInterval(Duration.ofMillis(500)).ignoreExceptionsInstanceOf(IOException.class)
                    .until(call, reply -> reply.status() != 503 && reply.status() != 429);
        }
    }

    record Win(long errand, Runner runner, String claim) {}

    @BeforeAll
    static void start() throws Exception {
        stack = new Stack(folder);
    }

    @BeforeEach
    void forgetEarlierErrands() {
        stack.killBackend();
        stack.sql.sql("DROP TABLE IF EXISTS errand").update();
    }

    @Test
    void webhooksAloneKeepTheTableRightThroughARaceAndACrash() throws Exception {
        stack.startBackend("campus", NEVER);
        PoolClient campus = stack.grabd.pool("campus");
        var errands = new ArrayList<Long>();
        for (int n = 0; n < ERRANDS; n++) {
            errands.add(postErrand());
        }
        var runners = new ArrayList<Runner>();
        for (int n = 0; n < RUNNERS; n++) {
            String name = "runner-" + n;
            String token = n % 2 == 0 ? null : post("/runner-token", name, Map.of()).body().get("token").asText();
            runners.add(new Runner(name, token));
        }

        // The first to win every third errand gives it back, and every second errand is delivered.
        var kept = ConcurrentHashMap.<Win>newKeySet();
        var givenBack = ConcurrentHashMap.<Long>newKeySet();
        BiConsumer<Runner, Long> goFor = (runner, errand) -> runner.grab(errand).ifPresent(claim -> {
            if (errand % 3 == 0 && givenBack.add(errand)) {
                assertThat(runner.giveBack(claim)).isEqualTo(200);
            } else if (kept.add(new Win(errand, runner, claim)) && errand % 2 == 0) {
                assertThat(runner.deliver(claim)).isEqualTo(200);
            }
        });

        // Everyone goes for every errand in turn. The back end dies with grabs in flight, when the first of its
        // runners is a third of the way, and those who hold tokens finish without it.
        var midway = new CompletableFuture<Void>();
        var killed = new CompletableFuture<Void>();
        var races = race(runners, runner -> errands.forEach(errand -> {
            if (errand > ERRANDS / 3) {
                killed.join();
            } else if (errand == ERRANDS / 3 && runner.token() == null) {
                midway.complete(null);
            }
            goFor.accept(runner, errand);
        }));
        midway.get(Stack.TIMEOUT.toSeconds(), TimeUnit.SECONDS);
        stack.killBackend();
        killed.complete(null);
        runners.stream().filter(runner -> runner.token() != null).map(races::get).forEach(CompletableFuture::join);
        assertThat(table()).isNotEqualTo(ledger(campus));
        stack.startBackend("campus", NEVER);
        races.values().forEach(CompletableFuture::join);
        // An errand may have come back after everyone had passed it.
        race(runners, runner -> givenBack.forEach(errand -> goFor.accept(runner, errand)))
                .values().forEach(CompletableFuture::join);

        assertThat(kept).extracting(Win::errand).containsExactlyInAnyOrderElementsOf(errands);
        Map<Long, State> told = kept.stream().collect(Collectors.toMap(Win::errand, win ->
                new State(win.errand() % 2 == 0 ? "COMPLETED" : "TAKEN", win.runner().name(), win.claim())));
        assertThat(ledger(campus)).isEqualTo(told);
        awaitTable(told);

        assertThat(post("/errands/1/cancel", "someone-else", Map.of()).status()).isEqualTo(403);
        assertThat(new Runner("someone-else", null).deliver(told.get(1L).claim())).isEqualTo(404);
        assertThat(post("/errands/1/cancel", "customer", Map.of()).status()).isEqualTo(200);
        told.put(1L, new State("CANCELLED", null, null));
        awaitTable(told);

        var log = new ArrayList<>(campus.events(0, Duration.ZERO));
        log.removeIf(event -> event.order() == null);
        for (int seed = 0; seed < 3; seed++) {
            assertThat(tableAfterShuffled(log, new Random(seed))).isEqualTo(told);
        }
    }

    @Test
    void theReconcilerAloneBringsTheTableUpToTheLedger() throws Exception {
        stack.startBackend("no-webhooks", "200ms");
        PoolClient pool = stack.grabd.pool("no-webhooks");
        long handedOn = postErrand();
        long delivered = postErrand();
        // A crash between the commit and the publish leaves such a row.
        long unpublished = new Errands(stack.sql)
                .insert("customer", "Tea", "1-101", 300, Instant.now().plusSeconds(3600));
        Claim first = pool.assign("" + handedOn, new AssignInput("a"));
        Claim second = pool.assign("" + handedOn, new AssignInput("b").replace(first.id()));
        Claim done = pool.complete(pool.assign("" + delivered, new AssignInput("c")).id());

        awaitTable(Map.of(
                handedOn, new State("TAKEN", "b", second.id()),
                delivered, new State("COMPLETED", "c", done.id()),
                unpublished, new State("OPEN", null, null)));
        assertThat(table()).isEqualTo(ledger(pool));
        await().atMost(Stack.TIMEOUT).untilAsserted(() -> assertThat(new Errands(stack.sql).unsettledAfter(0))
                .extracting(Errand::id).containsExactly(handedOn, unpublished));

        assertThat(post("/grabd", "forger", Map.of("type", "claim.confirmed")).status()).isEqualTo(401);
        assertThat(post("/errands", "customer", Map.of("title", " ", "address", "1", "feeCents", 1)).status())
                .isEqualTo(400);
    }

    /** Starts every runner at once, each on its own thread. */
    private static Map<Runner, CompletableFuture<Void>> race(List<Runner> runners, Consumer<Runner> run) {
        var go = new CompletableFuture<Void>();
        Map<Runner, CompletableFuture<Void>> races = runners.stream().collect(Collectors.toMap(runner -> runner,
                runner -> go.thenRunAsync(() -> run.accept(runner), task -> new Thread(task).start())));
        go.complete(null);
        return races;
    }

    /** The table that the events make from new rows, if each comes twice and in any order. */
    private static Map<Long, State> tableAfterShuffled(List<Event> log, Random random) {
        stack.sql.sql("UPDATE errand SET status = 'NEW', order_seq = 0, runner = NULL, claim = NULL, claim_seq = 0")
                .update();
        var twice = new ArrayList<>(log);
        twice.addAll(log);
        Collections.shuffle(twice, random);
        var errands = new Errands(stack.sql);
        twice.forEach(event -> errands.apply(event.order(), Stream.ofNullable(event.claim()).toList()));
        return table();
    }

    private static Map<Long, State> table() {
        return stack.sql.sql("SELECT * FROM errand").query(Errand.class).list().stream()
                .collect(Collectors.toMap(Errand::id, row -> new State(row.status(), row.runner(), row.claim())));
    }

    private static void awaitTable(Map<Long, State> expected) {
        await().atMost(Stack.TIMEOUT).untilAsserted(() -> assertThat(table()).isEqualTo(expected));
    }

    /** {@code toMap} throws if an order has two holders. */
    private static Map<Long, State> ledger(PoolClient pool) {
        var holders = pool.allClaims(new ClaimFilter()).filter(Claim::holdsSlot)
                .collect(Collectors.toMap(Claim::order, claim -> claim));
        return pool.allOrders(new OrderFilter()).collect(Collectors.toMap(order -> Long.valueOf(order.id()), order -> {
            var holder = Optional.ofNullable(holders.get(order.id()));
            return new State(
                    order.status().name(), holder.map(Claim::worker).orElse(null), holder.map(Claim::id).orElse(null));
        }));
    }

    private static long postErrand() throws Exception {
        Reply reply = post("/errands", "customer", Map.of("title", "取快递 📦", "address", "3-402", "feeCents", 500));
        assertThat(reply.body().path("status").asText()).as(reply.toString()).isEqualTo("OPEN");
        assertThat(reply.body().path("title").asText()).isEqualTo("取快递 📦");
        return reply.body().get("id").asLong();
    }

    private static Reply post(String path, String user, Object body) throws Exception {
        return send(stack.backendUrl + path, "X-User", user, body);
    }

    private static Reply send(String url, String header, String value, Object body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(url)).headers(header, value, "Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofByteArray(JSON.writeValueAsBytes(body))).timeout(Stack.TIMEOUT);
        var reply = HTTP.send(request.build(), HttpResponse.BodyHandlers.ofByteArray());
        return new Reply(reply.statusCode(), JSON.readTree(reply.body()));
    }
}
