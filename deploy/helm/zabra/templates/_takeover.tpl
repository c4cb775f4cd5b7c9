{{/* Stops an upgrade from ZooKeeper's chart that would lose a setting, a secret or a write. */}}
{{- define "zabra.checkTakeover" -}}
{{- $name := include "zabra.name" . -}}
{{- $old := lookup "apps/v1" "StatefulSet" .Release.Namespace $name -}}
{{- if and $old (not (dig "spec" "template" "metadata" "labels" "zabra" "" $old)) -}}
{{- $new := include "zabra.variables" . | fromYaml -}}
{{- range .Values.extraEnvVars }}{{ $_ := set $new .name (include "zabra.valueOf" .) }}{{ end -}}
{{- $faults := list -}}
{{- $container := first $old.spec.template.spec.containers -}}

{{- /* These say where a secret is, or have no effect, or have a better default here. */ -}}
{{- $free := "^(BITNAMI_DEBUG|POD_NAME|ALLOW_.*|ZOO_(HEAP_SIZE|LOG_LEVEL|FIPS_MODE|SNAPCOUNT|PRE_ALLOC_SIZE|ENABLE_ADMIN_SERVER|.*STORE_FILE|.*PASSWORDS?(_FILE)?))$" -}}
{{- range $container.env -}}
{{- $same := eq (include "zabra.valueOf" .) (get $new .name | toString | trim) -}}
{{- if not (or $same (regexMatch $free .name) (has .name $.Values.takeoverMayChange)) -}}
{{- $faults = append $faults (printf "%s would change" .name) -}}
{{- end -}}
{{- end -}}
{{- if and $container.envFrom (not (has "envFrom" .Values.takeoverMayChange)) -}}
{{- $faults = append $faults "the variables of envFrom would be lost" -}}
{{- end -}}
{{- /* Bitnami's latest image has no plaintext port beside TLS if it is alone. */ -}}
{{- $plain := false -}}
{{- range $container.ports }}{{ $plain = or $plain (eq (toString .name) "client") }}{{ end -}}
{{- if and (or (not $plain) (and .Values.tls.client.enabled (eq (int .Values.replicaCount) 1))) (not (has "clientPort" .Values.takeoverMayChange)) -}}
{{- $faults = append $faults "clientPort would be open, without TLS" -}}
{{- end -}}
{{- $mounted := list -}}
{{- range .Values.extraVolumeMounts }}{{ $mounted = append $mounted .mountPath }}{{ end -}}
{{- range $container.volumeMounts -}}
{{- if and (contains "/conf/" .mountPath) (not (has .mountPath (concat $mounted $.Values.takeoverMayChange))) -}}
{{- $faults = append $faults (printf "%s would be lost" .mountPath) -}}
{{- end -}}
{{- end -}}
{{- if $faults -}}
{{- fail (printf "%s: %s. Pass the values that ZooKeeper had, or list what may change in takeoverMayChange" $name (join "; " $faults)) -}}
{{- end -}}

{{- /* Helm deletes what only the old chart made. */ -}}
{{- range $path, $secret := include "zabra.secrets" . | fromYaml -}}
{{- $notes := lookup "v1" "Secret" $.Release.Namespace $secret | dig "metadata" "annotations" dict -}}
{{- $ours := or (and (eq $path "/secrets/client") (not $.Values.auth.client.existingSecret)) (and (eq $path "/secrets/quorum") (not $.Values.auth.quorum.existingSecret)) -}}
{{- if and (not $ours) (eq (get $notes "meta.helm.sh/release-name") $.Release.Name) (ne (get $notes "helm.sh/resource-policy") "keep") -}}
{{- fail (printf "the upgrade would delete the secret %s. First run: kubectl -n %s annotate secret %s helm.sh/resource-policy=keep" $secret $.Release.Namespace $secret) -}}
{{- end -}}
{{- end -}}

{{- if not $old.spec.volumeClaimTemplates -}}
{{- fail (printf "%s has no claim templates, so its data would not be found. Move it with zabractl" $name) -}}
{{- end -}}
{{- if or (int $old.spec.replicas) (dig "status" "replicas" 0 $old | int) -}}
{{- fail (printf "ZooKeeper and Zabra cannot share an ensemble. First run: kubectl -n %s scale statefulset %s --replicas=0, and wait until its pods are gone" .Release.Namespace $name) -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* A variable's value, or where it comes from. The API server adds a fieldRef's version. */}}
{{- define "zabra.valueOf" -}}
{{- if not .valueFrom }}{{ .value | default "" | toString | trim }}
{{- else if .valueFrom.fieldRef }}from {{ .valueFrom.fieldRef.fieldPath }}
{{- else }}{{ toJson .valueFrom }}{{ end -}}
{{- end -}}
