// The requests of a plan, and the bytes that each number gives. core/placeholders.ts computes the same values.

package main

import (
	"fmt"
	"strconv"
	"sync/atomic"
)

// Literal text, or a placeholder.
type Part struct {
	Kind        string
	Text        string
	Least, Most uint64
}

type Request struct {
	Method     string
	Path, Body []Part
	// Whole lines, each with its CRLF. Content-Length is added if HasLength.
	Headers   string
	HasLength bool
	// The least and greatest good status.
	Statuses [2]int
	// What each body must hold.
	Expect []byte
}

// The last number that a request has taken.
var lastNumber atomic.Uint64

// The output of SplitMix64 at a position.
func scramble(position uint64) uint64 {
	bits := position * 0x9e3779b97f4a7c15
	bits = (bits ^ bits>>30) * 0xbf58476d1ce4e5b9
	bits = (bits ^ bits>>27) * 0x94d049bb133111eb
	return bits ^ bits>>31
}

func appendParts(to []byte, parts []Part, number uint64) []byte {
	bits := scramble(number)
	for _, part := range parts {
		switch part.Kind {
		case "text":
			to = append(to, part.Text...)
		case "seq":
			to = strconv.AppendUint(to, number, 10)
		case "random":
			to = fmt.Appendf(to, "%016x", bits)
		case "uuid":
			hex := fmt.Sprintf("%016x%016x", bits, scramble(bits))
			to = fmt.Appendf(to, "%s-%s-4%s-8%s-%s", hex[:8], hex[8:12], hex[12:15], hex[15:18], hex[18:30])
		case "range":
			drawn := scramble(bits+scramble(part.Least)+part.Most) % (part.Most - part.Least + 1)
			to = strconv.AppendUint(to, part.Least+drawn, 10)
		}
	}
	return to
}

// Buffers that a connection uses again for each request.
type encoder struct{ whole, body []byte }

// The bytes hold until the next call.
func (it *encoder) encode(request *Request, number uint64) []byte {
	it.body = appendParts(it.body[:0], request.Body, number)
	to := append(append(it.whole[:0], request.Method...), ' ')
	to = append(appendParts(to, request.Path, number), " HTTP/1.1\r\n"...)
	to = append(to, request.Headers...)
	if request.HasLength {
		to = strconv.AppendInt(append(to, "Content-Length: "...), int64(len(it.body)), 10)
		to = append(to, "\r\n"...)
	}
	it.whole = append(append(to, "\r\n"...), it.body...)
	return it.whole
}
