version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  ignore: [proto/buf]
  # Methods return the resource itself, so that REST replies need no wrapper.
  except: [RPC_REQUEST_RESPONSE_UNIQUE, RPC_RESPONSE_STANDARD_NAME]
  ignore_only:
    # A method for admins shares its request with the same method for members.
    RPC_REQUEST_STANDARD_NAME: [proto/queqiao/v1/tenant.proto, proto/queqiao/v1/user.proto]
breaking:
  use: [FILE]
  ignore: [proto/buf]
