// Runs the Go example through the Automation API, which needs no language host.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
)

func main() {
	ctx := context.Background()
	stack, err := auto.SelectStackInlineSource(ctx, os.Args[2], "operators", program, auto.WorkDir("."))
	if err != nil {
		log.Fatal(err)
	}
	if os.Args[1] == "preview" {
		result, err := stack.Preview(ctx)
		finish(result.StdOut, err)
	} else {
		result, err := stack.Up(ctx)
		finish(result.StdOut, err)
	}
}

func finish(output string, err error) {
	fmt.Print(output)
	if err != nil {
		log.Fatal(err)
	}
}
