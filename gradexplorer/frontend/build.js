// Bundles the explorer into ../static. With --check, fails if what is there is out of date.

import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const { outputFiles } = buildSync({
  absWorkingDir: import.meta.dirname,
  entryPoints: { explorer: "main.ts", live: "live.css", report: "report.html" },
  loader: { ".html": "copy" },
  outdir: "../static",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  write: false,
});

for (const file of outputFiles) {
  if (!process.argv.includes("--check")) {
    writeFileSync(file.path, file.contents);
  } else if (!readFileSync(file.path).equals(file.contents)) {
    console.error(`${file.path} is out of date. Run: npm run build`);
    process.exitCode = 1;
  }
}
