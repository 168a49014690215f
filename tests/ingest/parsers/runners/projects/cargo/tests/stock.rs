#[test]
fn counts() {
    eprintln!("free(): invalid pointer");
    std::process::abort();
}
