package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/zabra/zabra/client"
)

// security holds the flags that say how to protect and authenticate a connection.
type security struct {
	auth []string
}

func (s *security) bind(flags *pflag.FlagSet) {
	flags.StringArrayVar(&s.auth, "auth", s.auth, "present `scheme:credentials`, such as digest:user:password")
}

func (s *security) apply(options *client.Options) error {
	for _, text := range s.auth {
		scheme, secret, ok := strings.Cut(text, ":")
		if !ok {
			return usageError{fmt.Errorf("--auth takes scheme:credentials")}
		}
		options.Credentials = append(options.Credentials, client.Credential{Scheme: scheme, Secret: secret})
	}
	return nil
}
