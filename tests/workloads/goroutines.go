// Spins in a goroutine, in a function without a frame, for about half a second of CPU time.
package main

import "syscall"

//go:noinline
func spin(value uint64) uint64 {
	for i := 0; i < 1000000; i++ {
		value = value*6364136223846793005 + 1
	}
	return value
}

//go:noinline
func inner(value uint64) uint64 {
	return spin(value) + 1
}

//go:noinline
func worker(done chan uint64) {
	var value uint64
	var usage syscall.Rusage
	for usage.Utime.Nano() < 500e6 {
		value = inner(value)
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
	done <- value
}

func main() {
	done := make(chan uint64)
	go worker(done)
	<-done
}
