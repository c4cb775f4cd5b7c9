# From the root of the repository: docker build -f deploy/Dockerfile -t zabra .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ENV CGO_ENABLED=0
RUN go build -trimpath -ldflags '-s -w' -o /image/usr/bin/zabra ./cmd/server \
 && go build -trimpath -ldflags '-s -w' -o /image/usr/bin/zabractl ./cmd/zabractl \
 && install -D -m 644 deploy/container.cfg /image/conf/zoo.cfg \
 && mkdir /empty

FROM scratch
COPY --from=build /image /
# The user and the directories are those of ZooKeeper's official image, so its volumes fit.
COPY --from=build --chown=1000:1000 /empty /data
COPY --from=build --chown=1000:1000 /empty /datalog
USER 1000:1000
VOLUME ["/data", "/datalog"]
EXPOSE 2181 2888 8080
ENTRYPOINT ["/usr/bin/zabra"]
CMD ["/conf/zoo.cfg"]
