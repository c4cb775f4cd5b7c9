package jvmflags

import "strings"

// LogLevel turns a level of Java's loggers into the nearest value of zabra.log.level,
// or into "" if it is none.
func LogLevel(java string) string {
	switch level := strings.ToLower(java); level {
	case "debug", "info", "warn", "error":
		return level
	case "all", "trace":
		return "debug"
	case "fatal", "off":
		return "error"
	}
	return ""
}
