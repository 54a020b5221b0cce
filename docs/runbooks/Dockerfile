# From the repository's root: docker build -f docs/runbooks/Dockerfile -t kafsck .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/kafsck .

# kafsck is static. BusyBox is the shell for kafsck-prestart.
FROM busybox:1.37
COPY --from=build /out/kafsck /usr/local/bin/kafsck
COPY docs/runbooks/kafsck-prestart /usr/local/bin/kafsck-prestart
USER 1000:1000
ENTRYPOINT ["kafsck"]
