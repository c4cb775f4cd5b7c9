package config

import (
	"cmp"
	"errors"
	"net"
	"strconv"
	"strings"
)

// Flag is a plain name for one key, or a few, on the server's command line.
type Flag struct {
	Name        string
	Placeholder string // stands for its value in help; empty for a switch
	Keys        string
	Usage       string
	// Set stores the flag's value in settings, under its keys. Load checks it.
	Set func(settings map[string]string, value string) error
}

// Flags returns the server's flags that stand for keys.
func Flags() []Flag {
	flags := []Flag{
		{"listen", "[host:]port", "clientPortAddress, clientPort", "Where to serve clients. Without a config file: 127.0.0.1:2181.", setListen},
		{"admin", "[host:]port|off", "admin.serverAddress, admin.serverPort, admin.enableServer",
			"Where to serve the console, commands, metrics and probes. Without a config file: 127.0.0.1:8080.", setAdmin},
	}
	plain := strings.NewReplacer("`", "", "**", "")
	for _, k := range newLoader().keys {
		if k.flag == "" {
			continue
		}
		usage := k.doc
		if fallback := cmp.Or(k.derived, k.fallback); fallback != "" && k.placeholder != "" {
			usage += " Default: " + fallback + "."
		}
		flags = append(flags, Flag{k.flag, k.placeholder, k.name, plain.Replace(usage), k.setFlag})
	}
	return append(flags, Flag{"set", "key=value", "any", "Set any key of zoo.cfg. It may be repeated.", setAny})
}

func (k key) setFlag(settings map[string]string, value string) error {
	// On the command line no spelling is ambiguous, since ZooKeeper never read it.
	if k.placeholder == "on|off" {
		var on bool
		if yesNo(&on)(value) != nil {
			return errors.New("it is neither on nor off")
		}
		value = map[bool]string{true: "yes", false: "no"}[on]
	}
	settings[k.name] = value
	return nil
}

func setAny(settings map[string]string, pair string) error {
	name, value, found := strings.Cut(pair, "=")
	if !found {
		return errors.New("it is not key=value")
	}
	settings[strings.TrimSpace(name)] = value
	return nil
}

func setListen(settings map[string]string, addr string) error {
	return setAddr(settings, addr, "clientPortAddress", "clientPort")
}

func setAdmin(settings map[string]string, addr string) error {
	on := !strings.EqualFold(addr, "off")
	if settings["admin.enableServer"] = strconv.FormatBool(on); !on {
		return nil
	}
	return setAddr(settings, addr, "admin.serverAddress", "admin.serverPort")
}

// setAddr leaves the host as it is for "2181", and makes it every address for ":2181".
func setAddr(settings map[string]string, addr, hostKey, portKey string) error {
	if port(new(int))(addr) == nil {
		settings[portKey] = addr
		return nil
	}
	host, portText, err := net.SplitHostPort(addr)
	if err != nil || portText == "" {
		return errors.New("it is not [host:]port")
	}
	settings[hostKey], settings[portKey] = cmp.Or(host, "0.0.0.0"), portText
	return nil
}
