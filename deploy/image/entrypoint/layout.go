//go:build linux

package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// layout is the image that is being replaced.
type layout string

const (
	official layout = "official"
	bitnami  layout = "bitnami"
)

// A runtime names the volumes that it makes for VOLUME by a hash. They say nothing of the user's intent.
var anonymousVolume = regexp.MustCompile(`/[0-9a-f]{64}(/|$)`)

// chooseLayout never weighs one sign against another. The wrong layout would start
// on an empty directory, or leave out the variables that lock the server.
func chooseLayout(v *variables, root string, mounts []*procfs.MountInfo, command []string) (layout, error) {
	switch asked := layout(strings.ToLower(v.values["ZABRA_LAYOUT"])); asked {
	case official, bitnami:
		return asked, nil
	case "":
	default:
		return "", fmt.Errorf("ZABRA_LAYOUT is %q: set it to official or bitnami", asked)
	}

	signs := map[layout][]string{}
	for _, name := range v.names() {
		signs[v.readBy(name)] = append(signs[v.readBy(name)], name)
	}
	if slices.ContainsFunc(command, func(word string) bool { return strings.Contains(word, "/opt/bitnami/") || word == "/run.sh" }) {
		signs[bitnami] = append(signs[bitnami], "the command")
	}
	for l, dir := range map[layout]string{official: v.officialConfDir(), bitnami: bitnamiConfDir} {
		if file := filepath.Join(dir, "zoo.cfg"); exists(filepath.Join(root, file)) {
			signs[l] = append(signs[l], file)
		}
	}
	dataDirs := map[layout]string{official: v.officialDataDir(), bitnami: bitnamiDataDir}
	if filepath.Clean(dataDirs[official]) == bitnamiDataDir { // Either can be told to use it, but only one has a default for the log.
		dataDirs = map[layout]string{official: "/datalog"}
	}
	for l, dir := range dataDirs {
		if holdsData(filepath.Join(root, dir)) {
			signs[l] = append(signs[l], "the data in "+dir)
		}
		for _, m := range mounts {
			if strings.HasPrefix(dir+"/", m.MountPoint+"/") && !anonymousVolume.MatchString(m.Root) {
				signs[l] = append(signs[l], "the volume at "+m.MountPoint)
			}
		}
	}

	// Many give these to the official image too, where they do nothing.
	hinted := slices.ContainsFunc(anonymousNames, func(name string) bool { return cmp.Or(v.values[name], v.values[name+"_FILE"]) != "" })
	switch {
	case signs[official] != nil && signs[bitnami] != nil:
		return "", fmt.Errorf("this container has settings of the official image (%s) and of Bitnami's (%s): remove one kind, or set ZABRA_LAYOUT to official or bitnami, whichever it replaces",
			strings.Join(signs[official], ", "), strings.Join(signs[bitnami], ", "))
	case signs[bitnami] != nil, signs[official] == nil && hinted:
		return bitnami, nil
	}
	return official, nil
}
