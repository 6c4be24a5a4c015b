{{/* A workload's variables. Takes a list of the root and the workload. */}}
{{- define "queqiao.environment" -}}
{{- $ := first . }}
{{- $workload := last . }}
{{- $role := $workload.role }}
{{- $tls := $.Values.tls }}
{{- $grpcTLS := ne "none" (required "tls.grpc is required: the Secret with the registry's certificate, or none" $tls.grpc) }}
{{- $plain := dict "QUEQIAO_LISTEN" ":8080" "QUEQIAO_LOG_FORMAT" "json" "QUEQIAO_STREAM_REPLICAS" $.Values.streamReplicas }}
{{- $secret := dict "QUEQIAO_NATS_URL" (printf "%s-nats-url" $role) }}
{{- $optional := list "previous-secret-key" "oidc-client-secret" }}
{{- $keys := list (printf "%s-credential" $role) }}

{{- if $.Values.metrics.enabled }}{{ $_ := set $plain "QUEQIAO_METRICS_LISTEN" ":9464" }}{{ end }}
{{- if $tls.nats }}{{ $_ := set $plain "QUEQIAO_NATS_TLS_CA" "/tls/nats/ca.crt" }}{{ end }}
{{- if $workload.pool }}{{ $_ := set $plain "QUEQIAO_POOL" $workload.pool }}{{ end }}
{{- if $workload.foldersClaim }}{{ $_ := set $plain "QUEQIAO_FOLDERS_DIR" "/folders" }}{{ end }}
{{- if has $role (list "api" "registry") }}
{{- $_ := set $plain "QUEQIAO_PUBLIC_URL" (required "publicURL is required" $.Values.publicURL) }}
{{- end }}
{{- if eq $role "registry" }}
{{- $keys = concat $optional (list "database-url" "secret-key" "operator-credential" "gateway-credential" "toolrunner-credential" "api-credential") }}
{{- $_ := set $plain "QUEQIAO_GRPC_LISTEN" ":9090" }}
{{- if $grpcTLS }}
{{- $_ := set $plain "QUEQIAO_GRPC_TLS_CERT" "/tls/grpc/tls.crt" }}
{{- $_ := set $plain "QUEQIAO_GRPC_TLS_KEY" "/tls/grpc/tls.key" }}
{{- end }}
{{- if $tls.database }}{{ $_ := set $plain "PGSSLROOTCERT" "/tls/database/ca.crt" }}{{ end }}
{{- else }}
{{- $_ := set $plain "QUEQIAO_REGISTRY" (printf "%s-registry:9090" $.Release.Name) }}
{{- $_ := set $plain "QUEQIAO_TLS" $grpcTLS }}
{{- if $grpcTLS }}{{ $_ := set $plain "QUEQIAO_TLS_CA" "/tls/grpc/ca.crt" }}{{ end }}
{{- end }}
{{- range $keys }}{{ $_ := set $secret (printf "QUEQIAO_%s" (upper . | replace "-" "_")) . }}{{ end }}

{{- range $name, $value := mergeOverwrite $plain $workload.env }}
- name: {{ $name }}
  value: {{ $value | quote }}
{{- end }}
{{- range $name, $key := $secret }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef:
      name: {{ required "existingSecret is required" $.Values.existingSecret }}
      key: {{ $key }}
      optional: {{ has $key $optional }}
{{- end }}
{{- end }}

{{/* The files that a role gets from each TLS Secret. Takes a list of the root and the role. */}}
{{- define "queqiao.tlsFiles" -}}
{{- $tls := (first .).Values.tls }}
{{- $isRegistry := eq (last .) "registry" }}
{{- if $tls.nats }}
nats: [ca.crt]
{{- end }}
{{- if ne $tls.grpc "none" }}
grpc: {{ ternary "[tls.crt, tls.key]" "[ca.crt]" $isRegistry }}
{{- end }}
{{- if and $tls.database $isRegistry }}
database: [ca.crt]
{{- end }}
{{- end }}
