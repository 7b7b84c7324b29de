// A known chain of inlined calls. Tests find lines by the labels in the comments.
package main

import "os"

var sink int

func inner(n int) {
	sink = sink*31 + n /* in inner */
}

func middle(n int) {
	inner(n + 3) /* in middle */
	sink ^= 5
}

//go:noinline
func outer(count int) {
	for i := 0; i < count; i++ {
		middle(i) /* in outer */
	}
}

func main() {
	outer(len(os.Args))
}
