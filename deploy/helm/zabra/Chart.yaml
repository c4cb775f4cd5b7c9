apiVersion: v2
name: zabra
description: Zabra, on the volumes and under the names of Bitnami's ZooKeeper chart
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
