apiVersion: v2
name: zookeeper
description: The names and the unchangeable fields that a release of Bitnami's chart has. Nothing runs it.
version: 1.0.0
