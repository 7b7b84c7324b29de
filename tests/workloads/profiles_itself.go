// Writes Go's own profiles of some labelled work into the current folder: cpu.pb.gz, heap.pb.gz
// and goroutine.pb.gz.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte
var sum uint64

func step(value uint64) uint64 {
	for i := 0; i < 1000; i++ {
		value = value*6364136223846793005 + 1
	}
	return value
}

//go:noinline
func compute() {
	for i := 0; i < 5000; i++ {
		sum = step(sum)
	}
}

//go:noinline
func allocate() {
	kept = append(kept[len(kept)/8:], make([]byte, 1<<20))
}

func work(context.Context) {
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 300e6; {
		compute()
		allocate()
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pb.gz")
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	pprof.StartCPUProfile(create("cpu"))
	pprof.Do(context.Background(), pprof.Labels("request", "first"), work)
	pprof.StopCPUProfile()
	runtime.GC()
	for _, name := range []string{"heap", "goroutine"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
}
