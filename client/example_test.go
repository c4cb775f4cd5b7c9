package client_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/zabratest"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// demo starts a server for one example, and connects to it.
func demo() (ctx context.Context, c *client.Client, stop func()) {
	ctx = context.Background()
	server, err := zabratest.New(ctx, zabratest.Options{})
	check(err)
	c, err = client.Connect(ctx, server.Addr(), nil)
	check(err)
	return ctx, c, func() { check(errors.Join(c.Close(), server.Close())) }
}

func Example() {
	ctx := context.Background()
	server, err := zabratest.New(ctx, zabratest.Options{})
	check(err)
	defer server.Close()

	c, err := client.Connect(ctx, server.Addr(), nil) // or "a:2181,b:2181,c:2181"
	check(err)
	defer c.Close()

	_, err = c.Create(ctx, "/greeting", []byte("hello"), client.Persistent)
	check(err)
	data, stat, err := c.Get(ctx, "/greeting")
	check(err)
	fmt.Println(string(data), stat.Version)

	_, err = c.Set(ctx, "/greeting", []byte("goodbye"), 7)
	fmt.Println(errors.Is(err, client.ErrBadVersion), err)
	// Output:
	// hello 0
	// true setData "/greeting": version does not match
}

func ExampleClient_Lock() {
	ctx, c, stop := demo()
	defer stop()

	lock, err := c.Lock(ctx, "/locks/invoices")
	check(err)
	fmt.Println("held:", lock.Context().Err() == nil)
	check(lock.Unlock(ctx))
	fmt.Println("held:", lock.Context().Err() == nil)
	// Output:
	// held: true
	// held: false
}

func ExampleClient_Campaign() {
	ctx, c, stop := demo()
	defer stop()

	leadership, err := c.Campaign(ctx, "/election", []byte("worker-7"))
	check(err)
	defer leadership.Unlock(ctx) //nolint:errcheck // The session's end resigns too.

	leader, err := c.Leader(ctx, "/election", 0)
	check(err)
	fmt.Println(string(leader.Data), leader.Token == leadership.Token())
	// Output: worker-7 true
}

func ExampleClient_Go() {
	ctx, c, stop := demo()
	defer stop()

	var jobs []*client.Pending
	for range 3 {
		jobs = append(jobs, c.Go(ctx, client.CreateOp{Path: "/job-", Mode: client.Sequential}))
	}
	for _, job := range jobs {
		created, err := job.Wait(ctx)
		check(err)
		fmt.Println(created.Path)
	}
	// Output:
	// /job-0000000000
	// /job-0000000001
	// /job-0000000002
}

func ExampleClient_WatchTree() {
	ctx, c, stop := demo()
	defer stop()

	w, err := c.WatchTree(ctx, "/services")
	check(err)
	defer w.Close()
	_, err = c.Multi(ctx, client.CreateOp{Path: "/services"}, client.CreateOp{Path: "/services/web"})
	check(err)
	for range 2 {
		event, err := w.Next(ctx)
		check(err)
		fmt.Println(event.Type, event.Path)
	}
	// Output:
	// NodeCreated /services
	// NodeCreated /services/web
}

func ExampleClient_Cache() {
	ctx, c, stop := demo()
	defer stop()

	cache, err := c.Cache(ctx, "/flags")
	check(err)
	defer cache.Close()
	changed := cache.Changed()
	_, err = c.Create(ctx, "/flags", []byte("dark-mode"), client.Persistent)
	check(err)
	<-changed
	data, _, _ := cache.Get("/flags")
	fmt.Println(string(data))
	// Output: dark-mode
}
