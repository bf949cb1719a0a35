"""Builds Hello.vsix. Once active, the extension writes the setting hello.word to the file hello.file."""

import json
import zipfile

SETTING = {"type": "string", "scope": "machine"}
MANIFEST = {
    "publisher": "tests",
    "name": "hello",
    "version": "1.0.0",
    "engines": {"vscode": "^1.80.0"},
    "main": "main.js",
    "activationEvents": ["*"],
    "contributes": {"configuration": {"properties": {"hello.word": SETTING, "hello.file": SETTING}}},
}
MAIN = """
exports.activate = () => {
  const settings = require("vscode").workspace.getConfiguration("hello");
  require("fs").writeFileSync(settings.get("file"), settings.get("word"));
};
"""

with zipfile.ZipFile("Hello.vsix", "w") as vsix:
    vsix.writestr("extension/package.json", json.dumps(MANIFEST))
    vsix.writestr("extension/main.js", MAIN)
