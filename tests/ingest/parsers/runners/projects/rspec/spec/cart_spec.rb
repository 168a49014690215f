RSpec.describe "cart" do
  it("starts empty") { expect([]).to be_empty }

  describe "total" do
    it "adds tax" do
      expect(100 + 19).to eq(120)
    end
  end

  it "reads a price" do
    raise KeyError, "the item is missing"
  end

  xit("ships") {}
end
