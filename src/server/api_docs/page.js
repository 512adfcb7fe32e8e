// Shows the OpenAPI document in Swagger UI. Once a key is given, the document is fetched again, with examples for its models.

const DOCUMENT = "../openapi.yaml";

/** @typedef {{ bearer?: { value: string } }} Credentials */
/** @typedef {{ specActions: { updateSpec: (yaml: string) => void } }} System */

/**
 * @param {(credentials: Credentials) => unknown} authorize
 * @param {System} system
 */
function thenFetchExamples(authorize, system) {
  return (/** @type {Credentials} */ credentials) => {
    fetch(DOCUMENT, { headers: { authorization: `Bearer ${credentials.bearer?.value ?? ""}` } })
      .then((answer) => (answer.ok ? answer.text() : Promise.reject(new Error(answer.statusText))))
      .then(system.specActions.updateSpec, () => undefined);
    return authorize(credentials);
  };
}

/** @type {(options: object) => void} */
const swaggerUi = Reflect.get(window, "SwaggerUIBundle");
swaggerUi({
  url: DOCUMENT,
  dom_id: "#api",
  deepLinking: true,
  validatorUrl: null,
  plugins: [() => ({ statePlugins: { auth: { wrapActions: { authorize: thenFetchExamples } } } })],
});
