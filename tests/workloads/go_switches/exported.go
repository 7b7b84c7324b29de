package main

import "C"

//go:noinline
func spinInGo() {
	for i := int64(0); i < 1000000; i++ {
		sink += i
	}
}

//export calledBack
func calledBack() { spinInGo() }
