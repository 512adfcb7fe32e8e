// An OpenID provider on loopback. It signs with a new key each time that it starts.
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import Provider from "oidc-provider";

const [port, cert, key, callback = "https://127.0.0.1/unused"] = process.argv.slice(2);
const signing = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const grants = { grant_types: ["client_credentials"], redirect_uris: [], response_types: [] };
const provider = new Provider(`https://127.0.0.1:${port}`, {
  clients: [
    { client_id: "ehr", client_secret: "secret", token_endpoint_auth_method: "client_secret_post", ...grants },
    { client_id: "calculator", client_secret: "secret", redirect_uris: [callback] },
  ],
  claims: { openid: ["sub"], email: ["email", "email_verified"] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@example.org`, email_verified: true }),
  }),
  jwks: { keys: [signing] },
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      defaultResource: () => "urn:riskforest",
      getResourceServerInfo: () => ({ scope: "riskforest:metrics", accessTokenFormat: "jwt" }),
    },
  },
});
createServer({ cert: readFileSync(cert), key: readFileSync(key) }, provider.callback()).listen(+port, "127.0.0.1");
