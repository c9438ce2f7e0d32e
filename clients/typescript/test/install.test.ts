import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { Node, token } from "./servers.js";

const shell = (command: string, cwd: string) => promisify(execFile)("sh", ["-c", command], { cwd });

const APP = `
import { WorkerClient, type GrabOutcome } from "grabd-client";

export async function grab(url: string, pool: string, token: string): Promise<string> {
  const outcome: GrabOutcome = await new WorkerClient({ url, pool, token }).grab("1");
  // @ts-expect-error: the API's own types must be in the package too.
  if (outcome.kind === "refused") return outcome.problem.no_such_member;
  return outcome.kind;
}
`;

test("an app that installs the client as the README says has its types, and can solve a captcha and grab", async (t) => {
  const scratch = mkdtempSync(join(tmpdir(), "grabd-install-"));
  t.after(() => rmSync(scratch, { recursive: true }));
  // What a fresh clone has.
  const [client, app] = [join(scratch, "clients/typescript"), join(scratch, "app")];
  const generated = ["node_modules", "dist", "build", "openapi.ts"];
  cpSync(".", client, { recursive: true, filter: (file) => !generated.includes(basename(file)) });
  cpSync("../../docs/openapi.json", join(scratch, "docs/openapi.json"));

  const steps = /^(npm .*?) +# then, in your app: (npm install) path\/to\/(\S+)$/m;
  const [, pack, install, tarball] = steps.exec(readFileSync("README.md", "utf8")) ?? [];
  assert(pack && install && tarball, "the README no longer has the commands");
  await shell(pack, client);
  mkdirSync(app);
  writeFileSync(join(app, "package.json"), JSON.stringify({ type: "module" }));
  await shell(`${install} ../clients/typescript/${tarball}`, app);

  writeFileSync(join(app, "app.ts"), APP);
  await shell(`"${resolve("node_modules/.bin/tsc")}" --strict --module nodenext app.ts`, app);
  const { grab } = (await import(join(app, "app.js"))) as { grab: (...args: string[]) => Promise<string> };
  const node = await Node.start("--challenge-effort", "1");
  await (await node.pool({ challenge: "always" }, "campus")).publish("1");
  assert.equal(await grab(node.url, "campus", token("w1", "campus")), "confirmed");
});
