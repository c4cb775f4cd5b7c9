//go:build !unix

package main

import (
	"errors"
	"os"
)

func copyStandardError() (*os.File, error) { return nil, errors.ErrUnsupported }

func replaceStandardError(*os.File) error { return errors.ErrUnsupported }

func replaceProcess([]string) error { return errors.ErrUnsupported }
