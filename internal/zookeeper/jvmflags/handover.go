package jvmflags

import (
	"os"
	"strings"
)

const handOverPrefix = "ZABRA_JAVA_PROPERTY_"

// HandOver puts properties in the environment, for the program that this process
// becomes. They may hold passwords, and any user can read a command line.
func HandOver(properties map[string]string) error {
	for key, value := range properties {
		if err := os.Setenv(handOverPrefix+key, value); err != nil {
			return err
		}
	}
	return nil
}

// HandedOver returns those properties, each as key=value.
func HandedOver() (pairs []string) {
	for _, variable := range os.Environ() {
		if pair, found := strings.CutPrefix(variable, handOverPrefix); found {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}
