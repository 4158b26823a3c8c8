// A server that refuses an order's key twice, and has 100 items.
package main

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

func main() {
	var orders sync.Map
	http.HandleFunc("/items/", func(reply http.ResponseWriter, request *http.Request) {
		if id, _ := strconv.Atoi(strings.TrimPrefix(request.URL.Path, "/items/")); id < 1 || id > 100 {
			http.NotFound(reply, request)
		} else {
			fmt.Fprintf(reply, `{"id": %d, "price": %d}`, id, 3*id)
		}
	})
	http.HandleFunc("/orders", func(reply http.ResponseWriter, request *http.Request) {
		key, _ := io.ReadAll(request.Body)
		if _, isTaken := orders.LoadOrStore(string(key), true); isTaken {
			reply.WriteHeader(http.StatusConflict)
		} else {
			reply.WriteHeader(http.StatusCreated)
			reply.Write(key)
		}
	})
	http.ListenAndServe(":8080", nil)
}
