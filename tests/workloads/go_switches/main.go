// go_switches WHAT: works for 0.3 s of CPU time where Go's runtime leaves the goroutine's stack.
package main

/*
extern void calledBack(void);
static volatile long sink;
__attribute__((noinline)) static void spin_in_c(void) { for (long i = 0; i < 1000000; i++) sink += i; }
static void call_back(void) { calledBack(); sink++; }
*/
import "C"

import (
	"os"
	"syscall"
	"time"
)

type node struct{ left, right *node }

var kept *node
var sink int64

func tree(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

//go:noinline
func collect() { kept = tree(16) }

//go:noinline
func readClock() {
	for i := 0; i < 50000; i++ {
		sink += time.Now().UnixNano()
	}
}

//go:noinline
func callC() { C.spin_in_c() }

//go:noinline
func callBack() { C.call_back() }

func main() {
	step := map[string]func(){"gc": collect, "clock": readClock, "cgo": callC, "callback": callBack}
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 300e6; {
		step[os.Args[1]]()
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
