//! A client for S3, as the `AWS_*` variables describe it.

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey, S3ConditionalPut};
use object_store::{ClientConfigKey, RetryConfig};
use perdure::{Error, ErrorKind, Result};

const OPT_IN: &str = "PERDURE_INSTANCE_CREDENTIALS";
const SECRETS: [&str; 2] = ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|it| it == "1" || it == "true")
}

/// With none of these, the client would go on to ask the cloud's instance service.
fn has_credentials() -> bool {
    let all = |names: &[&str]| names.iter().all(|name| variable(name).is_some());

    all(&["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
        || all(&["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"])
        || is_on("AWS_SKIP_SIGNATURE")
        || is_on(OPT_IN)
}

pub fn connect(bucket: &str) -> Result<AmazonS3> {
    if !has_credentials() {
        let message = format!(
            "there are no credentials for S3: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
             AWS_SKIP_SIGNATURE=true for a public bucket, or {OPT_IN}=1 to ask the cloud's instance \
             service"
        );
        return Err(Error::new(ErrorKind::PermissionDenied, message));
    }
    let invalid = |why: String| Error::new(ErrorKind::InvalidInput, redact(&why));
    let is_fit_for_a_header = |text: String| text.bytes().all(|byte| byte.is_ascii_graphic());
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION"] {
        if !variable(name).is_none_or(is_fit_for_a_header) {
            return Err(invalid(format!("${name} holds a space or a line break: remove it")));
        }
    }
    // The caller retries, since only it knows what a lost answer to a conditional write means.
    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name(bucket)
        .with_skip_signature(is_on("AWS_SKIP_SIGNATURE"))
        .with_conditional_put(S3ConditionalPut::ETagMatch)
        .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
    let endpoints = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
    if let Some((name, text)) = endpoints.iter().find_map(|it| Some((it, variable(it)?))) {
        let is_plain = |it: &url::Url| it.scheme().starts_with("http") && it.password().is_none();
        let endpoint = url::Url::parse(&text).ok().filter(is_plain).ok_or_else(|| {
            invalid(format!("${name} must be like https://HOST:PORT, with no password in it"))
        })?;
        let allow_http = AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp);
        builder = builder
            .with_config(allow_http, (endpoint.scheme() == "http").to_string())
            .with_endpoint(endpoint.as_str().trim_end_matches('/'));
    }
    builder.build().map_err(|error| invalid(format!("the AWS_* variables make no sense: {error}")))
}

/// After its own message, a server may repeat a request's headers.
pub fn redact(message: &str) -> String {
    let message = message.split("</Message>").next().unwrap_or_default();
    let secrets = SECRETS.into_iter().filter_map(variable);
    secrets.fold(message.into(), |text, secret| text.replace(&secret, "…"))
}
