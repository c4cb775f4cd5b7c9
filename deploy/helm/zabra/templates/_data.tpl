{{/* Stops what would give blank members a quorum. They would be ready, with an empty tree. */}}
{{- define "zabra.checkData" -}}
{{- $root := .root -}}
{{- $v := $root.Values -}}
{{- $name := include "zabra.name" $root -}}
{{- $count := int $v.replicaCount -}}
{{- $old := lookup "apps/v1" "StatefulSet" $root.Release.Namespace $name -}}

{{- if $old -}}
{{- /* Its replicas may have been scaled to 0. */ -}}
{{- $had := $count -}}
{{- range (first $old.spec.template.spec.containers).env -}}
{{- if and (eq .name "ZOO_SERVERS") .value }}{{ $had = regexFindAll "[^\\s,;]+" .value -1 | len }}{{ end -}}
{{- end -}}
{{- $ownList := false -}}
{{- range $v.extraEnvVars }}{{ $ownList = or $ownList (eq .name "ZOO_SERVERS") }}{{ end -}}
{{- if and (not $ownList) (or (gt $count (add1 $had)) (lt $count (sub $had 1))) -}}
{{- fail (printf "%s would go from %d to %d members, of which a quorum may lack the data. Change replicaCount by one, and wait until all are ready" $name $had $count) -}}
{{- end -}}

{{- else if not (has "claims" $v.takeoverMayChange) -}}
{{- $faults := list -}}
{{- range (lookup "apps/v1" "StatefulSet" $root.Release.Namespace "").items -}}
{{- $labels := .spec.selector.matchLabels | default dict -}}
{{- if and (eq (get $labels "app.kubernetes.io/instance") $root.Release.Name) (eq (get $labels "app.kubernetes.io/component") "zookeeper") -}}
{{- $faults = append $faults (printf "the data of %s would be left behind" .metadata.name) -}}
{{- end -}}
{{- end -}}

{{- /* Without a cluster, as in "helm template", there is not even an empty list. */ -}}
{{- $found := lookup "v1" "PersistentVolumeClaim" $root.Release.Namespace "" -}}
{{- $wanted := list -}}
{{- range $claim := .claims }}{{ range until $count }}{{ $wanted = append $wanted (printf "%s-%s-%d" $claim.name $name .) }}{{ end }}{{ end -}}
{{- $missing := $wanted -}}
{{- range $found.items -}}
{{- $missing = without $missing .metadata.name -}}
{{- if and (hasSuffix (printf "-%s-0" $name) .metadata.name) (not (and $v.persistence.enabled (has .metadata.name $wanted))) -}}
{{- $faults = append $faults (printf "the claim %s would be left out" .metadata.name) -}}
{{- end -}}
{{- end -}}
{{- if and $found $missing (or (eq $v.persistence.layout "official") (lt (len $missing) (len $wanted))) -}}
{{- $faults = append $faults (printf "there is no claim %s" (join ", " $missing)) -}}
{{- end -}}
{{- if $faults -}}
{{- fail (printf "%s: %s. Set fullnameOverride, replicaCount, dataLogDir and the claims' names as they were, or list claims in takeoverMayChange" $name (join "; " $faults)) -}}
{{- end -}}
{{- end -}}
{{- end -}}
