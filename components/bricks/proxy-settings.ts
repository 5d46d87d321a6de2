// nginx's configuration, for the proxy before one endpoint.
import type { Protocol } from "../../model/phase/endpoint";

export const PROXY_PORTS = { proxy: 8080, health: 8081 };
/** Tells whether the program answers, and nothing else of it, with no password. */
export const PROBE_PATH = "/.nestor/probe";
/** On the pod's loopback. */
const MAIL = { login: "127.0.0.1:8025", check: "127.0.0.1:8026", relay: "127.0.0.1:8027" };

export interface ProxySettings {
  readonly protocol: Protocol;
  /** The program, as `host:port`. */
  readonly backend: string;
  readonly resolver: string;
  readonly probePath: string;
  readonly postOnly?: string;
  /** The path of the file that `passwordText` fills. Without it, no password is asked for. */
  readonly passwordFile?: string;
  /** Without it, everyone. */
  readonly allowFrom?: readonly string[];
  /** These are always let in, and send mail with no password. */
  readonly cluster: readonly string[];
  /** For a program that checks the Host: the one that it is told, and the names under which the nodes are known. */
  readonly host?: { readonly told: string; readonly names: readonly string[] };
}

/** The password is random and lies in the same Secret, so a hash would hide nothing. */
export function passwordText(protocol: Protocol, login: string, password: string): string {
  return protocol === "tcp" ? `"~^${login}:${password}$" OK;\n` : `${login}:{PLAIN}${password}\n`;
}

type Lines = readonly (string | false | undefined | Lines)[];

function block(head: string, ...lines: Lines): string[] {
  const inner = (lines as unknown[]).flat(Infinity).filter(Boolean) as string[];
  return [`${head} {`, ...inner.map((line) => `  ${line}`), "}"];
}

function sources({ allowFrom, cluster }: ProxySettings): string[] {
  const ranges = [...new Set([...(allowFrom ?? []), ...cluster])];
  return allowFrom ? [...ranges.map((range) => `allow ${range};`), "deny all;"] : [];
}

/** A name in a variable is looked up as it is used, so the proxy follows a Service that is made anew. */
function toBackend({ backend, resolver }: ProxySettings): string[] {
  return [`resolver ${resolver} valid=5s ipv6=off;`, `set $backend ${backend};`];
}

/** A password is the browser's to send, for any page that asks. With none, a stranger's name can be made to lead here. */
function refusals({ passwordFile, host, postOnly }: ProxySettings): Lines {
  const names = (host?.names ?? []).map((name) => `|${name.replaceAll(".", "[.]")}`).join("");
  const refuse = (text: string): string => `return 403 "${text}\\n";`;
  const strange = refuse("This name is not known. Use a node's address, or give the name as portal.access_host.");
  return [
    block("if ($origin_host != $http_host)", refuse("A page of another origin may not use this one.")),
    !passwordFile && block(`if ($host !~* "^([0-9.]+|localhost${names})$")`, strange),
    postOnly && 'set $asked "$request_method $uri$is_args";',
    postOnly && block(`if ($asked ~ "^(GET|HEAD) ${postOnly}[?]$")`, refuse("Send this query by POST.")),
  ];
}

function webServer(settings: ProxySettings): Lines {
  const { passwordFile, host, protocol } = settings;
  const hostHeader = `proxy_set_header Host ${host?.told ?? "$http_host"};`;
  const probePath = settings.probePath.replace(/[^\w/.~%?&=:,+@-]/g, (sign) => `%${Buffer.from(sign).toString("hex")}`);
  return [
    block("map $http_upgrade $connection_header", "default upgrade;", '"" close;'),
    block("map $http_origin $origin_host", "default -;", '"" $http_host;', '"~^https?://(.+)$" $1;'),
    block(
      "server",
      `listen ${PROXY_PORTS.proxy};`,
      sources(settings),
      toBackend(settings),
      refusals(settings),
      // Uploads and logs of any size pass as they come, and a websocket may be silent for long.
      ["client_max_body_size 0;", "proxy_request_buffering off;", "proxy_buffering off;", "proxy_http_version 1.1;"],
      ["client_body_timeout 1h;", "proxy_send_timeout 1h;", "proxy_read_timeout 1d;", "proxy_connect_timeout 3s;"],
      ["underscores_in_headers on;", "large_client_header_buffers 4 32k;", "proxy_buffer_size 32k;"],
      "proxy_buffers 4 32k;",
      block(
        "location /",
        passwordFile && ["auth_basic nestor;", `auth_basic_user_file ${passwordFile};`],
        passwordFile && 'proxy_set_header Authorization "";',
        hostHeader,
        host && ['proxy_set_header Origin "";', `proxy_redirect http://${host.told}/ http://$http_host/;`],
        ["proxy_set_header Upgrade $http_upgrade;", "proxy_set_header Connection $connection_header;"],
        `proxy_pass ${protocol}://$backend;`,
      ),
      block(
        `location = ${PROBE_PATH}`,
        [`auth_request ${PROBE_PATH}/ask;`, "auth_request_set $answer $upstream_status;"],
        ["error_page 401 403 500 = @verdict;", "try_files /none @verdict;"],
      ),
      block(
        `location = ${PROBE_PATH}/ask`,
        ["internal;", "proxy_pass_request_headers off;", "proxy_pass_request_body off;"],
        ['proxy_set_header Content-Length "";', hostHeader, `proxy_pass ${protocol}://$backend${probePath};`],
      ),
      block("location @verdict", block('if ($answer ~ "^(2..|30.|40[13])$")', "return 204;"), "return 502;"),
    ),
  ];
}

function tcpServer(settings: ProxySettings, listen: string | number, ...lines: Lines): string[] {
  return block("server", `listen ${listen};`, toBackend(settings), "proxy_timeout 1d;", lines);
}

/** nginx's mail proxy asks a web server for its verdict, and takes only an address for its backend. */
function mailLogin(settings: ProxySettings): { readonly http: Lines; readonly rest: Lines } {
  const [host, port] = MAIL.relay.split(":");
  const known = ['default "Invalid login or password";', `include ${settings.passwordFile};`];
  const headers = Object.entries({ Status: "$verdict", Server: host, Port: port });
  const answer = headers.map(([name, value]) => `add_header Auth-${name} ${value};`);
  const ways = [`default ${MAIL.login};`, settings.cluster.map((range) => `${range} ${MAIL.relay};`)];
  const smtp = ["protocol smtp;", "smtp_auth plain login;", "xclient off;", `auth_http ${MAIL.check};`];
  return {
    http: [
      block('map "$http_auth_user:$http_auth_pass" $verdict', known),
      block("server", `listen ${MAIL.check};`, answer, "return 204;"),
    ],
    rest: [
      block("mail", block("server", `listen ${MAIL.login};`, smtp)),
      block(
        "stream",
        block("geo $way", ways),
        block("server", `listen ${PROXY_PORTS.proxy};`, sources(settings), "proxy_pass $way;"),
        tcpServer(settings, MAIL.relay, "proxy_pass $backend;"),
      ),
    ],
  };
}

/** It reads HTTP only if it has something to check there. Otherwise it passes the bytes on, TLS included. */
function servers(settings: ProxySettings): { readonly http?: Lines; readonly rest?: Lines } {
  if (settings.protocol === "tcp" && settings.passwordFile) return mailLogin(settings);
  if (readsHttp(settings)) return { http: webServer(settings) };
  return { rest: block("stream", tcpServer(settings, PROXY_PORTS.proxy, sources(settings), "proxy_pass $backend;")) };
}

export function readsHttp({ protocol, passwordFile, host }: ProxySettings): boolean {
  return protocol !== "tcp" && (passwordFile ?? host) !== undefined;
}

export function nginxSettings(settings: ProxySettings): string {
  const { http, rest = [] } = servers(settings);
  const scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path /tmp/${name};`);
  const health = block("server", `listen ${PROXY_PORTS.health};`, "return 204;");
  return [
    ...["daemon off;", "pid /tmp/nginx.pid;", "error_log stderr;", "worker_shutdown_timeout 5s;"],
    ...block("events", "worker_connections 4096;"),
    ...block("http", "access_log off;", "server_tokens off;", scratch, health, http),
    ...(rest.flat() as string[]),
    "",
  ].join("\n");
}
