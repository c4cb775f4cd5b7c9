package main

// What --zkcli changes, for scripts that were written against zkCli.sh.

func (a *app) printForZkCli(text string) {
	if a.settings.zkCli && !a.settings.json {
		a.print(nil, text)
	}
}

// confirmations is where "Created" goes.
func (a *app) confirmations() *stream {
	if a.settings.zkCli {
		return a.errOut
	}
	return a.out
}

func (c exitCode) ofZkCli() exitCode {
	if c == exitOK || c == exitUnknownCommand || c == exitInterrupted {
		return c
	}
	return exitFailure
}
