# What the generated OpenAPI document says beyond the RPCs themselves.
openapiOptions:
  file:
    - file: queqiao/v1/access.proto
      option:
        info:
          title: Queqiao
          description: Manages endpoints, servers and bindings. Each error carries a Cause in its details.
          version: v1
        securityDefinitions:
          security:
            bearer:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: The word Bearer, a space, and an API key or a session token.
        security:
          - securityRequirement:
              bearer: {}
  # Otherwise PATCH /endpoints/{endpoint.id} would clash with GET /endpoints/{id}.
  field:
    - field: queqiao.v1.Endpoint.id
      option: {fieldConfiguration: {pathParamName: id}}
    - field: queqiao.v1.Server.id
      option: {fieldConfiguration: {pathParamName: id}}
    - field: queqiao.v1.Binding.id
      option: {fieldConfiguration: {pathParamName: id}}
    - field: queqiao.v1.User.id
      option: {fieldConfiguration: {pathParamName: id}}
    - field: queqiao.v1.Tenant.id
      option: {fieldConfiguration: {pathParamName: id}}
