// A server with one dependency, so that its build downloads a module.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/go-chi/chi/v5"
)

func main() {
	router := chi.NewRouter()
	router.Get("/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"uid":%d}`, os.Getuid())
	})
	log.Fatal(http.ListenAndServe(":8080", router))
}
