// Uses what Go's runtime and standard library ask of a kernel. Prints a line for each part.
package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"sync/atomic"
	"syscall"
	"time"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var spins int

// The loop makes no calls, so only a signal can stop it for the collector.
func collectsBesideABusyGoroutine() any {
	var stop atomic.Bool
	go func() {
		for !stop.Load() {
			spins++
		}
	}()
	time.Sleep(time.Millisecond)
	runtime.GC()
	stop.Store(true)
	return true
}

func reusesMemory() any {
	total := 0
	for range 30 {
		total += len(bytes.Repeat([]byte{1}, 8<<20))
		debug.FreeOSMemory()
	}
	return total >> 20
}

func recoversFromAFault() (failure any) {
	defer func() { failure = recover() }()
	var nowhere *int
	return *nowhere
}

func receivesASignal() any {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	check(syscall.Kill(os.Getpid(), syscall.SIGTERM))
	return <-signals
}

func meetsADeadline() any {
	reader, writer, err := os.Pipe()
	check(err)
	defer writer.Close()
	check(reader.SetDeadline(time.Now().Add(10 * time.Millisecond)))
	_, err = reader.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded)
}

func copiesFiles() any {
	folder := must(os.MkdirTemp("", ""))
	check(os.MkdirAll(folder+"/a/b", 0o755))
	check(os.WriteFile(folder+"/a/b/file", []byte("text"), 0o644))
	check(os.CopyFS(folder+"/copy", os.DirFS(folder+"/a")))
	copied := must(os.ReadFile(must(filepath.Glob(folder + "/c*/*/*"))[0]))
	check(os.RemoveAll(folder))
	return string(copied)
}

func servesFilesToItself() any {
	contents := make([]byte, 1<<20)
	must(rand.Read(contents))
	check(os.WriteFile("/tmp/served", contents, 0o644))
	listener := must(net.Listen("tcp", ":0"))
	go http.Serve(listener, http.FileServer(http.Dir("/tmp")))
	url := fmt.Sprintf("http://localhost:%d/served", listener.Addr().(*net.TCPAddr).Port)
	same := make(chan bool)
	for range 8 {
		go func() { same <- bytes.Equal(must(io.ReadAll(must(http.Get(url)).Body)), contents) }()
	}
	count := 0
	for range 8 {
		if <-same {
			count++
		}
	}
	return count
}

func profilesItself() any {
	var profile bytes.Buffer
	check(pprof.StartCPUProfile(&profile))
	for end := time.Now().Add(50 * time.Millisecond); time.Now().Before(end); {
	}
	pprof.StopCPUProfile()
	return profile.Len() > 0
}

func main() {
	fmt.Println("processors:", runtime.NumCPU())
	fmt.Println("preemption:", collectsBesideABusyGoroutine())
	fmt.Println("memory:", reusesMemory())
	fmt.Println("fault:", recoversFromAFault())
	fmt.Println("signal:", receivesASignal())
	fmt.Println("deadline:", meetsADeadline())
	fmt.Println("files:", copiesFiles())
	fmt.Println("http:", servesFilesToItself())
	fmt.Println("profile:", profilesItself())
}
