// Loaded into every node process of the editor, before the editor's own code.
"use strict";

const { ChildProcess } = require("node:child_process");
const { existsSync } = require("node:fs");
const { join } = require("node:path");

// Node takes the dynamic loader for itself, and would fork that.
process.execPath = process.argv[0] = join(__dirname, "node");

// The launcher names this file again for each child.
process.execArgv = process.execArgv.filter((argument) => argument !== `--require=${__filename}`);

// Done here because the editor reads its terminals' PATH from a node started by a login shell,
// whose profile may have replaced the PATH that the server was given.
const commands = join(__dirname, "bin");
const folders = (process.env.PATH ?? "/usr/local/bin:/usr/bin:/bin").split(":");
if (!folders.includes(commands)) {
  process.env.PATH = [commands, ...folders].join(":");
}

// Some packages replace the editor's ripgrep with a script that names a path on the host.
const ripgrep = join(__dirname, "rg");
if (existsSync(ripgrep)) {
  const spawn = ChildProcess.prototype.spawn;
  ChildProcess.prototype.spawn = function (options) {
    const file = options.file.endsWith("/@vscode/ripgrep/bin/rg") ? ripgrep : options.file;
    return spawn.call(this, { ...options, file });
  };
}
