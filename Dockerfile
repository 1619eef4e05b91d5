FROM golang:1.26-alpine AS build
WORKDIR /src
# Modules first, so that a change to the code does not download them again.
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w -X sluice/app/internal/server.version=$VERSION" -o /out/sluice .

# Alpine rather than scratch: compose.yaml's health check needs wget.
FROM alpine:3.22
RUN adduser -D -H -u 10001 sluice
COPY --from=build /out/sluice /usr/local/bin/sluice
USER 10001
ENV SLUICE_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["sluice"]
CMD ["serve"]
