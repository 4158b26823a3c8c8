// Follows a nil pointer.
package main

type order struct{ quantity int }

//go:noinline
func parseOrder(it *order) int { return it.quantity + 1 }

func main() { println(parseOrder(nil)) }
