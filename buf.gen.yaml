version: v2
clean: true
inputs:
  - directory: .
    exclude_paths: [proto/buf]
plugins:
  - local: protoc-gen-go
    out: pkg/gen
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: pkg/gen
    opt: paths=source_relative
  - local: protoc-gen-grpc-gateway
    out: services/api/rest/gen
    strategy: all
    opt: [paths=source_relative, standalone=true, grpc_api_configuration=proto/http.yaml]
  - local: protoc-gen-openapiv2
    out: services/api/rest/gen
    strategy: all
    types: [queqiao.v1]
    opt:
      - grpc_api_configuration=proto/http.yaml
      - openapi_configuration=proto/openapi.yaml
      - allow_merge=true
      - merge_file_name=queqiao
      - openapi_naming_strategy=simple
      - simple_operation_ids=true
