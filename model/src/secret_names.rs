//! Tells by its name whether a variable or an option holds a secret.

/// What stands in place of a secret. It is plain text in YAML and JSON.
pub const MASK: &str = "<masked>";

const WORDS: [&str; 6] = ["AUTHORIZATION", "CRED", "CREDS", "JWT", "COOKIE", "PWD"];
const STARTS: [&str; 5] = ["SECRET", "PASSW", "PASSPHRASE", "PASSCODE", "CREDENTIAL"];
const ENDINGS: [&str; 8] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "KEY", "KEYS", "AUTH"];
/// Words that end like a secret's name but are harmless. `PKEY` to `MKEY` are InfiniBand settings.
const HARMLESS: [&str; 7] = ["BYPASS", "COMPASS", "PKEY", "QKEY", "RKEY", "LKEY", "MKEY"];
/// A name that ends in one of these is about a secret, such as `TOKEN_FILE`, and does not hold it.
const ABOUT_A_SECRET: [&str; 8] = ["FILE", "PATH", "DIR", "SOCK", "METHOD", "TYPE", "MODE", "SIZE"];
const SWITCHES: [&str; 11] =
    ["", "y", "n", "yes", "no", "on", "off", "true", "false", "auto", "unset"];

fn is_secret_word(word: &str) -> bool {
    !HARMLESS.contains(&word)
        && (WORDS.contains(&word)
            || STARTS.iter().any(|start| word.starts_with(start))
            || ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

/// Whole words of the name count, so `API_TOKEN` and `--password` are secrets, but `UCX_IB_PKEY` and
/// `I_MPI_SHM_BYPASS` are not. Nor is a switch or a small number, whatever its name.
pub fn is_secret(name: &str, value: &str) -> bool {
    let upper = name.to_uppercase();
    let words = upper.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let words = Vec::from_iter(words);
    let is_setting = SWITCHES.contains(&&*value.to_lowercase()) || value.parse::<u8>().is_ok();
    match words[..] {
        _ if is_setting => false,
        ["PWD"] | [] => false,
        ["KEY" | "KEYS"] => name == upper,
        [.., "KEY" | "KEYS" | "PASS"] if name != upper && value.parse::<u32>().is_ok() => false,
        [_, .., "PAT"] => true,
        [.., last] => !ABOUT_A_SECRET.contains(&last) && words.iter().copied().any(is_secret_word),
    }
}

#[cfg(test)]
mod tests {
    use super::is_secret;

    #[test]
    fn credentials_are_secrets_and_settings_are_not() {
        let secrets = "API_TOKEN CI_JOB_TOKEN PGPASSWORD AWS_SECRET_ACCESS_KEY SSHPASS MYSQL_PWD LICENSE_KEY2 \
                       SLURM_JWT GITHUB_PAT --password apiKey env.NCCL_AUTH_TOKEN KEY";
        secrets.split(' ').for_each(|name| assert!(is_secret(name, "x81f"), "{name}"));
        let settings = "UCX_IB_PKEY I_MPI_SHM_BYPASS OMPI_MCA_btl_openib_pkey PWD OLDPWD SSH_AUTH_SOCK TOKEN_FILE \
                        GIT_AUTHOR_NAME PAT_RT_SUMMARY key tokens_per_s";
        settings.split(' ').for_each(|name| assert!(!is_secret(name, "0x8001"), "{name}"));
        assert!(
            !is_secret("MPIR_CVAR_CH4_OFI_ENABLE_MR_PROV_KEY", "1")
                && !is_secret("num_keys", "4096")
        );
    }
}
