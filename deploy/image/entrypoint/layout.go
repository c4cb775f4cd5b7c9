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
	places := map[layout][2]string{official: {v.officialDataDir(), v.officialConfDir()}, bitnami: {bitnamiDataDir, bitnamiConfDir}}
	if filepath.Clean(v.officialDataDir()) == bitnamiDataDir { // Either image can be told to use it.
		places = nil
	}
	for l, dirs := range places {
		if holdsData(filepath.Join(root, dirs[0])) {
			signs[l] = append(signs[l], "the data in "+dirs[0])
		}
		if file := filepath.Join(dirs[1], "zoo.cfg"); exists(filepath.Join(root, file)) {
			signs[l] = append(signs[l], file)
		}
		for _, m := range mounts {
			if strings.HasPrefix(dirs[0]+"/", m.MountPoint+"/") && !anonymousVolume.MatchString(m.Root) {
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
