package zabratest_test

import (
	"context"
	"fmt"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/zabratest"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// In a test, zabratest.Start(t) and cluster.Connect(t) replace the first two paragraphs.
func Example() {
	ctx := context.Background()
	cluster, err := zabratest.New(ctx, zabratest.Options{})
	check(err)
	defer cluster.Close()

	c, err := client.Connect(ctx, cluster.Addr(), nil)
	check(err)
	defer c.Close()

	check(cluster.Expire(ctx, c.SessionID()))
	<-c.Done()
	fmt.Println(c.Err())
	// Output: session expired
}

func Example_ensemble() {
	ctx := context.Background()
	cluster, err := zabratest.New(ctx, zabratest.Options{Size: 3})
	check(err)
	defer cluster.Close()

	first, err := cluster.Leader(ctx)
	check(err)
	check(first.Stop())
	second, err := cluster.Leader(ctx)
	check(err)
	fmt.Println("another member leads:", second != first)
	// Output: another member leads: true
}
