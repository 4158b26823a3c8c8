// A net/http server that carries a large file, as one with embedded assets does.
package main

import (
	_ "embed"
	"fmt"
	"log"
	"net/http"
)

//go:embed ballast
var ballast []byte

func main() {
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "%d bytes, the last %d\n", len(ballast), ballast[len(ballast)-1])
	})
	log.Fatal(http.ListenAndServe(":9137", nil))
}
