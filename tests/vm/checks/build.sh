# shellcheck shell=bash disable=SC2016,SC2154
# A Dockerfile, and a Compose project.

builds() {
    lbox up
    prints $'copied\nstaged' lbox exec -- cat /home/dev/copied /staged
    prints dev lbox exec -- stat -c %U /home/dev/copied
    lbox exec -- test ! -e /bin/vi -a ! -e /var/old -a -e /var/new
}

project dockerfile '"image": null, "build": {"dockerfile": "Dockerfile"}'
echo copied >.devcontainer/copied
cat >.devcontainer/Dockerfile <<END
FROM $image AS first
RUN --mount=type=cache,target=/cache echo staged | tee /cache/file >/staged
FROM $image
COPY --from=first /staged /
COPY --chown=dev copied /home/dev/
RUN rm /bin/vi && touch /var/old
RUN rm -r /var && mkdir /var && touch /var/new
END
check 'a Dockerfile with stages, owners and deletions builds' builds

project compose '"image": null, "dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/src"'
cat >.devcontainer/compose.yaml <<END
services:
  app: {image: $image, command: sleep 9999, volumes: ["..:/src"], init: true}
  web: {image: $image, command: "sh -c 'echo served >/data/page; exec httpd -f -h /data'", volumes: ["data:/data"]}
volumes: {data: {}}
END
check 'a Compose project starts' lbox up
check 'its services find each other by name' eventually prints served lbox exec -- wget -q -O - http://web/page
