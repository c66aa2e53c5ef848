from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("placement", "0025_former_address")]

    operations = [
        migrations.AddField(
            "agent", "address_when_held", models.CharField(db_default="", max_length=253)
        )
    ]
