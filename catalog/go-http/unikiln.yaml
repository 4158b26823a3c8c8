description: An HTTP server on Go's standard net/http.
program: go-http
port: 8080
expect: Hello, world!
