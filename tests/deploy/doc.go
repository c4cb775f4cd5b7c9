// Package deploy puts Zabra in ZooKeeper's place: under Debian's scripts, as the
// image, and through the Helm chart. Its tests have the tag interop, and need root.
//
// No container runtime is needed. A container here is a process in namespaces of
// its own, on an overlay of the image, and no test is on the machine's network.
package deploy
