#[cfg(test)]
mod cart {
    #[test]
    fn starts_empty() {}

    #[test]
    fn adds_tax() {
        assert_eq!(100 + 19, 120);
    }

    #[test]
    fn reads_price() -> Result<(), String> {
        Err("the item is missing".into())
    }

    #[test]
    #[ignore]
    fn ships_abroad() {}

    #[test]
    fn connects() {
        if std::fs::create_dir("tried").is_ok() {
            panic!("the socket hung up");
        }
    }
}
