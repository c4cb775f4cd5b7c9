//go:build linux

package main

import (
	"fmt"
	"strings"
)

func jaasLines(v *variables) (lines []string) {
	section := func(name string, options ...string) {
		lines = append(lines, name+" {", "  org.apache.zookeeper.server.auth.DigestLoginModule required")
		lines = append(append(lines, options...), "  ;", "};")
	}
	if v.yes("ZOO_ENABLE_AUTH") {
		section("Server", v.users("ZOO_SERVER_USERS", "ZOO_SERVER_PASSWORDS")...)
		if v.values["ZOO_CLIENT_USER"] != "" {
			section("Client", v.login("ZOO_CLIENT_USER", "ZOO_CLIENT_PASSWORD")...)
		}
	}
	if v.yes("ZOO_ENABLE_QUORUM_AUTH") {
		section("QuorumServer", v.users("ZOO_QUORUM_SERVER_USERS", "ZOO_QUORUM_SERVER_PASSWORDS")...)
		section("QuorumLearner", v.login("ZOO_QUORUM_LEARNER_USER", "ZOO_QUORUM_LEARNER_PASSWORD")...)
	}
	return lines
}

func (v *variables) users(usersName, passwordsName string) (options []string) {
	v.requireQuotable(usersName, passwordsName)
	users, passwords := v.list(usersName), v.list(passwordsName)
	if len(users) != len(passwords) {
		v.fail("%s has %d entries, and %s has %d: give each user one password, without a comma, semicolon or blank in it",
			usersName, len(users), passwordsName, len(passwords))
		return nil
	}
	for i, user := range users {
		options = append(options, fmt.Sprintf(`  user_%s="%s"`, user, passwords[i]))
	}
	return options
}

func (v *variables) login(userName, passwordName string) []string {
	v.requireQuotable(userName, passwordName)
	return []string{`  username="` + v.text(userName, "") + `"`, `  password="` + v.text(passwordName, "") + `"`}
}

// requireQuotable refuses what Bitnami's image would pass on as something else.
func (v *variables) requireQuotable(names ...string) {
	for _, name := range names {
		if v.values[name] == "" {
			v.fail("authentication is on, and %s is empty: set it, or %s_FILE", name, name)
		} else if strings.ContainsAny(v.values[name], `"\`) {
			v.fail("%s holds a double quote or a backslash: choose a value without", name)
		}
	}
}
