package client_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/zabratest"
)

func ExampleClient_TryLock() {
	ctx, c, stop := demo()
	defer stop()

	lock, err := c.TryLock(ctx, "/locks/nightly")
	check(err)
	_, err = c.TryLock(ctx, "/locks/nightly")
	fmt.Println(errors.Is(err, client.ErrLocked), err)
	check(lock.Unlock(ctx))
	// Output: true /locks/nightly: the lock is taken
}

func ExampleClient_ReadLock() {
	ctx, c, stop := demo()
	defer stop()

	first, err := c.ReadLock(ctx, "/locks/catalogue")
	check(err)
	second, err := c.ReadLock(ctx, "/locks/catalogue")
	check(err)
	fmt.Println("both read:", first.Context().Err() == nil && second.Context().Err() == nil)
	check(errors.Join(first.Unlock(ctx), second.Unlock(ctx)))
	// Output: both read: true
}

func ExampleClient_WriteLock() {
	ctx, c, stop := demo()
	defer stop()

	reader, err := c.ReadLock(ctx, "/locks/catalogue")
	check(err)
	go func() {
		fmt.Println("read")
		check(reader.Unlock(ctx))
	}()
	writer, err := c.WriteLock(ctx, "/locks/catalogue")
	check(err)
	fmt.Println("written")
	check(writer.Unlock(ctx))
	// Output:
	// read
	// written
}

func ExampleClient_Semaphore() {
	ctx, c, stop := demo()
	defer stop()

	first, err := c.Semaphore(ctx, "/uploads", 2)
	check(err)
	second, err := c.Semaphore(ctx, "/uploads", 2)
	check(err)
	go func() {
		fmt.Println("the first leaves")
		check(first.Unlock(ctx))
	}()
	third, err := c.Semaphore(ctx, "/uploads", 2)
	check(err)
	fmt.Println("the third enters")
	check(errors.Join(second.Unlock(ctx), third.Unlock(ctx)))
	// Output:
	// the first leaves
	// the third enters
}

func ExampleClient_Lead() {
	ctx := context.Background()
	server, err := zabratest.New(ctx, zabratest.Options{})
	check(err)
	defer server.Close()
	c, err := client.Connect(ctx, server.Addr(), &client.Options{RenewSession: true, RideOutReconnections: true})
	check(err)
	defer c.Close()

	first := c.SessionID()
	check(c.Lead(ctx, "/election", []byte("worker-7"), func(leading context.Context, _ client.Zxid) error {
		if c.SessionID() != first {
			fmt.Println("leading again, in a new session")
			return nil
		}
		fmt.Println("leading")
		check(server.Expire(ctx, first))
		<-leading.Done()
		return leading.Err()
	}))
	// Output:
	// leading
	// leading again, in a new session
}

func ExampleClient_Register() {
	ctx, c, stop := demo()
	defer stop()

	r, err := c.Register(ctx, "/services/web/7", []byte("10.0.0.7:8080"))
	check(err)
	first := r.Created()
	check(c.Delete(ctx, "/services/web/7", client.AnyVersion))
	for changed := r.Changed(); r.Created() == first; changed = r.Changed() {
		<-changed
	}
	data, _, err := c.Get(ctx, "/services/web/7")
	check(err)
	fmt.Println("back:", string(data))
	check(r.Close(ctx))
	// Output: back: 10.0.0.7:8080
}

func ExampleCache_Changes() {
	ctx, c, stop := demo()
	defer stop()

	_, err := c.Create(ctx, "/theme", []byte("light"), client.Persistent)
	check(err)
	cache, err := c.Cache(ctx, "/theme")
	check(err)
	defer cache.Close()
	for change, err := range cache.Changes(ctx) {
		check(err)
		fmt.Printf("%v %s: %q to %q\n", change.Type, change.Path, change.OldData, change.Data)
		if change.Type == client.EventDataChanged {
			break
		}
		_, err = c.Set(ctx, "/theme", []byte("dark"), client.AnyVersion)
		check(err)
	}
	// Output:
	// NodeCreated /theme: "" to "light"
	// NodeDataChanged /theme: "light" to "dark"
}

func ExampleClient_CreateAll() {
	ctx, c, stop := demo()
	defer stop()

	created, err := c.CreateAll(ctx, client.CreateOp{Path: "/app/config/theme", Data: []byte("dark")})
	check(err)
	fmt.Println(created.Path)
	// Output: /app/config/theme
}

func ExampleClient_CreateOnce() {
	ctx, c, stop := demo()
	defer stop()

	job, err := c.CreateOnce(ctx, client.CreateOp{Path: "/job-", Mode: client.Sequential})
	check(err)
	fmt.Println(job.Path[len(job.Path)-len("job-0000000000"):])
	// Output: job-0000000000
}

func ExampleClient_DeleteAll() {
	ctx, c, stop := demo()
	defer stop()

	_, err := c.CreateAll(ctx, client.CreateOp{Path: "/app/config/theme"})
	check(err)
	check(c.DeleteAll(ctx, "/app"))
	_, found, err := c.Exists(ctx, "/app")
	fmt.Println(found, err)
	// Output: false <nil>
}
