// Runs the unit tests. Node 20 reads no TypeScript, so each is bundled first.

import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";

const outdir = mkdtempSync(join(tmpdir(), "gradexplorer-"));
buildSync({
  absWorkingDir: import.meta.dirname,
  entryPoints: ["tests/*.test.js"],
  outdir,
  bundle: true,
  platform: "node",
  loader: { ".css": "empty" },
});
const files = readdirSync(outdir).map((name) => join(outdir, name));
process.exitCode =
  spawnSync(process.execPath, ["--test", "--test-timeout=60000", ...files], {
    stdio: "inherit",
    timeout: 300_000,
  }).status ?? 1;
rmSync(outdir, { recursive: true });
