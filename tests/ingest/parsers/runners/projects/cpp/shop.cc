#include <gtest/gtest.h>

TEST(Cart, StartsEmpty) {}
TEST(Cart, AddsTax) { EXPECT_EQ(100 + 19, 120); }
TEST(Cart, ShipsAbroad) { GTEST_SKIP(); }

class CartSize : public testing::TestWithParam<int> {};
TEST_P(CartSize, Fits) { ASSERT_LT(GetParam(), 10); }
INSTANTIATE_TEST_SUITE_P(Sizes, CartSize, testing::Values(1, 20));

TEST(Stock, Counts) {
  fputs("free(): invalid pointer\n", stderr);
  abort();
}
