#!/bin/sh
# Stands in for a desktop editor. It records how it was started, and attaches as Remote-SSH does: a script on
# the standard input of ssh lays a real server where the editor's would lie, and starts it.
# SERVER is that place, under the box's home. The server is then at PORT on the host.
{ printf '%s\n' "$@"; env; } >"$0.new" && mv "$0.new" "$0.record"
[ -n "${SERVER-}" ] || exit 0

for argument; do authority=${argument#--folder-uri=vscode-remote://ssh-remote+}; done
# shellcheck disable=SC2087 # The script is meant to be filled in here.
ssh -T -L "$PORT:127.0.0.1:1$PORT" "${authority%%/*}" sh >"$0.log" 2>&1 <<END &
set -e
from=/opt/editor/share/openvscode-server to=\$HOME/$SERVER
mkdir -p "\$to/bin"
cp -R \$from/out \$from/*.json "\$to"
ln -s \$from/node_modules \$from/extensions \$from/resources "\$to"
cat >"\$to/bin/code-server" <<SCRIPT
#!/bin/sh
exec /opt/editor/bin/node "\$to/out/server-main.js" --server-data-dir "\$HOME/${SERVER%%/*}" "\\\$@"
SCRIPT
chmod +x "\$to/bin/code-server"
"\$to/bin/code-server" --host 127.0.0.1 --port 1$PORT --without-connection-token --disable-workspace-trust
END
