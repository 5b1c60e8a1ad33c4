// Grows Go's heap, which has no malloc: only the pages view can see it.
package main

import (
	"bufio"
	"fmt"
	"os"
)

var kept []byte

//go:noinline
func grow() {
	kept = make([]byte, 300<<20)
}

func main() {
	input := bufio.NewReader(os.Stdin)
	fmt.Println("ready")
	input.ReadString('\n')
	grow()
	fmt.Println("done")
	input.ReadString('\n')
}
